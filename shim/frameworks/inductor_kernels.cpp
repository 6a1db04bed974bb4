#include "frameworks/inductor_kernels.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>

#include "frameworks/inductor_source.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

constinit std::array<IndexCheck, 512> all_checks{};
std::size_t check_count;
SpinLock reading;

// Inductor names its files "c" and 51 letters, wherever its cache lies.
const char* generated_file_in(Ref python_stack) {
    constexpr std::size_t name_size = 55;
    const Arena arena = history_arena();
    for (const record::PythonFrame& frame : arena.list<record::PythonFrame>(python_stack)) {
        const std::string_view path = arena.text_at(frame.file);
        const std::size_t name = path.rfind('/') + 1;
        if (path.size() - name == name_size && path[name] == 'c' && path.ends_with(".py")) return path.data();
    }
    return nullptr;
}

// A copy, since a mapped file could be cut short. System calls, because a lock is held and others may cancel a thread.
class FileText : Pinned {
public:
    explicit FileText(const char* path) {
        constexpr long largest = 16 << 20;
        const long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file < 0) return;
        room_ = static_cast<std::size_t>(std::clamp(syscall(SYS_lseek, file, 0L, SEEK_END), 1L, largest));
        bytes_ = map_zeroed<char>(room_);
        if (bytes_ != nullptr)
            size_ = static_cast<std::size_t>(std::max(syscall(SYS_pread64, file, bytes_, room_, 0L), 0L));
        syscall(SYS_close, file);
    }
    ~FileText() {
        if (bytes_ != nullptr) munmap(bytes_, room_);
    }

    std::string_view text() const { return {bytes_, size_}; }

private:
    char* bytes_ = nullptr;
    std::size_t room_ = 0, size_ = 0;
};

std::int64_t value_of(Quantity quantity, void* const* arguments) {
    if (quantity.kind == Quantity::constant) return quantity.value;
    const void* argument = arguments[quantity.value];
    return quantity.kind == Quantity::int64 ? read_as<std::int64_t>(argument) : read_as<std::int32_t>(argument);
}

Values indices_of(const IndexCheck& check, void* const* arguments) {
    const auto value = [&](Quantity quantity) { return value_of(quantity, arguments); };
    const ValueType type = check.is_wide ? ValueType::int64 : ValueType::int32;
    const Word width = width_of(type);
    Values values{.address = read_as<Word>(arguments[check.parameter]) + static_cast<Word>(check.offset) * width,
                  .type = type,
                  .lowest = check.wraps ? -value(check.limit) : 0,
                  .limit = value(check.limit),
                  .ignored = check.ignored,
                  .has_ignored = check.has_ignored};
    std::array<Values::Axis, 4> axes{};
    axes.back() = {static_cast<Word>(check.repeats) + 1, static_cast<Word>(check.step) * width};
    for (std::size_t at = 0; at < check.axis_count; ++at) {
        const auto& [length, divisor, modulus, stride] = check.axes[at];
        if (value(length) < 0 || value(divisor) < 1 || value(modulus) < 0 || value(stride) < 0) return {};
        axes[at] = {static_cast<Word>(std::min(value(length) / value(divisor), value(modulus))),
                    static_cast<Word>(value(stride)) * width};
    }
    std::ranges::sort(axes, {}, &Values::Axis::stride);
    for (const auto& [size, stride] : axes) values.add_axis(size, stride);
    return values;
}

}  // namespace

[[gnu::cold, gnu::noinline]] CompiledChecks read_compiled_checks(std::string_view kernel, Ref python_stack) {
    const char* path = generated_file_in(python_stack);
    if (path == nullptr) return {};
    const KeepErrno keep_errno;
    const std::lock_guard guard(reading);
    const std::size_t room = std::min(all_checks.size() - check_count, CheckedTensors().tensors.size());
    const std::size_t count =
        find_index_checks(FileText(path).text(), kernel, std::span(all_checks).subspan(check_count, room));
    check_count += count;
    return {static_cast<std::uint16_t>(check_count - count), static_cast<std::uint8_t>(count)};
}

CheckedTensors find_compiled_indices(CompiledChecks checks, void* const* arguments) {
    CheckedTensors found;
    for (const IndexCheck& check : std::span(all_checks).subspan(checks.first, checks.count)) {
        const std::size_t before = found.count;
        found.add(indices_of(check, arguments));
        if (found.count != before) found.tensors[before].operand = check.parameter;
    }
    return found;
}

}  // namespace cudiag::shim

#include "frameworks/running_module.hpp"

#include <utility>

#include "cpython/interpreter.hpp"
#include "cpython/objects.hpp"

namespace cudiag::shim {
namespace {

// PyTorch calls a module through the first of these, and programs also call the second themselves.
constexpr std::string_view call_function = "_wrapped_call_impl", forward_function = "forward";

// Python stacks with neither function need no second walk. A forked child numbers its stacks anew.
std::array<Word, 1024> plain_stacks;
Word& slot_of(Ref stack) { return plain_stacks[mix(stack, 1) % plain_stacks.size()]; }
Word in_this_process(Ref stack) { return Word{process_generation} << 32 | stack; }

// The objects whose functions of those names are on the stack, innermost first.
class Callees {
public:
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): too hot to clear
    [[gnu::always_inline]] Callees(const PythonLayout& layout, Word thread) {
        constexpr std::size_t most_frames = 1024;  // the outermost module counts, however deep the stack
        const auto visit = [&](Word frame, Word code) {
            const Word name = read_field<OwnMemory>(code + layout.code_name);
            const Word length = read_field<OwnMemory>(name + layout.object_size());
            const auto is_named = [&](std::string_view text) {
                return length == text.size() &&
                       std::memcmp(reinterpret_cast<void*>(name + layout.ascii_header), text.data(), text.size()) == 0;
            };
            const bool is_call = is_named(call_function);
            if (is_call || is_named(forward_function)) add(first_argument(layout, frame, code), is_call);
        };
        walk_frames<OwnMemory>(layout, thread, visit, most_frames);
    }

    bool is_empty() const { return count_ == 0; }

    // Other classes have a forward() too, such as those of autograd.
    std::span<const Word> modules(const PythonLayout& layout) {
        std::size_t kept = 0;
        for (std::size_t at = 0; at < count_; ++at) {
            if (is_called_[at] || is_module(layout, objects_[at])) objects_[kept++] = objects_[at];
        }
        return std::span(objects_).first(kept);
    }

private:
    void add(Word object, bool is_call) {
        if (object == 0) return;
        if (count_ == 0 || objects_[count_ - 1] != object) count_ = std::min(count_ + 1, objects_.size());
        objects_[count_ - 1] = object;
        is_called_[count_ - 1] = is_call;
    }

    std::array<Word, 32> objects_;
    std::array<bool, 32> is_called_;
    std::size_t count_ = 0;
};

// A module that the model does not hold has no path, so the one that called it is named.
[[gnu::noinline]] NamedModule name_after_a_miss(const PythonLayout& layout, std::span<const Word> modules, Ref stack) {
    const Word root = modules.back();
    bool is_fresh = false;
    for (std::size_t at = 0; at < modules.size();) {
        if (const NamedModule found = find_module(layout, root, modules[at]); found.model != 0) return found;
        const Word place = mix(mix(mix(stack, root), at), type_of(layout, modules[at]));
        if (modules[at] != root && is_outsider(place)) {
            ++at;
        } else if (is_fresh) {
            note_outsider(place);
            ++at;
        } else if (read_model(layout, root)) {
            is_fresh = true;
            at = 0;
        } else {
            break;
        }
    }
    return {};
}

template <std::size_t Version>
[[gnu::flatten]] NamedModule name_innermost(Word thread, Ref stack, std::uint32_t earlier_model) {
    static constexpr PythonLayout layout = python_layouts[Version];
    Callees callees(layout, thread);
    if (callees.is_empty()) store(slot_of(stack), in_this_process(stack));
    const std::span<const Word> modules = callees.modules(layout);
    if (modules.empty()) return {};
    for (const Word module : earlier_model != 0 ? modules : std::span<const Word>()) {
        if (const NamedModule found = find_module_again(layout, earlier_model, module); found.model != 0) return found;
    }
    const NamedModule found = find_module(layout, modules.back(), modules.front());
    return found.model != 0 ? found : name_after_a_miss(layout, modules, stack);
}

constexpr auto namers = []<std::size_t... Versions>(std::index_sequence<Versions...>) {
    return std::array{&name_innermost<Versions>...};
}(std::make_index_sequence<python_layouts.size()>());

}  // namespace

NamedModule running_module(Ref stack, std::uint32_t earlier_model) {
    if (stack == 0 || load(slot_of(stack)) == in_this_process(stack)) return {};
    const Interpreter* interpreter = running_interpreter();
    if (interpreter == nullptr) return {};
    const auto version = static_cast<std::size_t>(interpreter->layout - python_layouts.data());
    return namers[version](interpreter->this_thread(), stack, earlier_model);
}

}  // namespace cudiag::shim

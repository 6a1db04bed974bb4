#include "stacks/native_stack.hpp"

#include <execinfo.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "loader/loader.hpp"
#include "record/writer.hpp"
#include "stacks/frame_rules.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t fewest_frames = 48;

using Unwinder = int (*)(void**, int);
Unwinder unwinder;

SpinLock modules_lock;
Word recorded_load_count;

Unwinder load_unwinder() {
    const Loader loader;
    Unwinder found = nullptr;
    // Opened privately: as a dependency of the shim, libunwind would take over the program's C++ exceptions.
    // And not under ThreadSanitizer, which crashes on the lock that libunwind takes as a thread ends.
    const bool has_thread_sanitizer = loader.symbol(RTLD_DEFAULT, "__tsan_init") != nullptr;
    void* library =
        has_thread_sanitizer ? nullptr : loader.open("libunwind.so.8", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library != nullptr) loader.bind(found, library, "unw_backtrace");
    if (found == nullptr) found = backtrace;  // glibc's: slower, but always there
    void* first = nullptr;
    found(&first, 1);  // either may use the loader on its first call
    store(unwinder, found);
    return found;
}

void record_module(const dl_phdr_info& object) {
    record::Module module{.previous = 0, .path = 0, .bias = object.dlpi_addr, .begin = ~Word{0}, .end = 0};
    for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
        if (segment.p_type != PT_LOAD) continue;
        module.begin = std::min(module.begin, object.dlpi_addr + segment.p_vaddr);
        module.end = std::max(module.end, object.dlpi_addr + segment.p_vaddr + segment.p_memsz);
    }
    const Arena arena = failure_arena();
    record::Header& header = the_record().header;
    module.path = object.dlpi_name[0] != '\0' ? arena.text(object.dlpi_name) : header.executable;

    // The key names the address alone, so a file that returns to an address it has left is recorded again.
    const Word key = mix(mix(0, module.begin), module.end);
    const Ref known = arena.recall(key);
    if (known != 0 && arena.at<record::Module>(known)->path == module.path) return;
    module.previous = header.modules;
    if (const Ref ref = arena.remember(key, arena.value(module))) store(header.modules, ref);
}

}  // namespace

NativeStack::NativeStack() {  // NOLINT(cppcoreguidelines-pro-type-member-init): too hot to clear
    end_ = unwind_by_rules(addresses_);
    if (end_ == 0) {
        Unwinder unwind = load(unwinder);
        if (unwind == nullptr) unwind = load_unwinder();
        end_ = static_cast<std::size_t>(std::max(0, unwind(addresses_.data(), static_cast<int>(addresses_.size()))));
    }
    begin_ = skip(skip(0, false), true);
}

std::size_t NativeStack::skip(std::size_t index, bool inside_shim) const {
    while (index < end_ && is_inside_shim(addresses_[index]) == inside_shim) ++index;
    return index;
}

void NativeStack::begin_at(Word instruction) {
    begin_ = 0;
    while (begin_ < end_ && word_of(addresses_[begin_]) != instruction) ++begin_;
    if (begin_ == end_) {
        begin_ = 0;
        end_ = 1;
    }
    addresses_[begin_] = reinterpret_cast<void*>(instruction + 1);  // readers take it for a return address
}

Ref NativeStack::intern(const Arena& arena) const {
    const auto frames = std::span(addresses_).subspan(begin_, end_ - begin_);
    Word hash = 1;
#pragma GCC unroll 4
    for (const void* frame : frames) hash = quick_mix(hash, word_of(frame));
    if (const Ref known = arena.recall(mix(hash, 0))) return known;
    record_modules();
    return arena.remember(mix(hash, 0), arena.stack(frames, fewest_frames));
}

Word NativeStack::place_at(std::size_t index) const {
    constexpr std::size_t frames_compared = 8;
    return index == end_ ? 0 : hash_bytes(&addresses_[index], std::min(frames_compared, end_ - index) * sizeof(void*));
}

Word NativeStack::place() const { return place_at(begin_); }

Word NativeStack::outer_place() const { return place_at(skip(skip(begin_, false), true)); }

void record_modules() {
    bool started = false;
    // The loader's lock is taken first, so a thread that holds it never waits here for one that wants it.
    for_each_loaded([&](const dl_phdr_info& object) {
        const std::lock_guard guard(modules_lock);
        const bool is_first = !std::exchange(started, true);
        if (is_first && std::exchange(recorded_load_count, object.dlpi_adds) == object.dlpi_adds) return true;
        record_module(object);
        return false;
    });
}

void reset_modules_after_fork() { recorded_load_count = 0; }

}  // namespace cudiag::shim

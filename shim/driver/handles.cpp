#include "driver/handles.hpp"

#include "cudiag/hash.hpp"

namespace cudiag::shim {
namespace {

constexpr std::size_t longest_probe = 64;

std::array<HandleInfo, 84 << 10> table;  // one framework may register over 20,000 kernels

// Neighbouring handles get neighbouring slots, so registering a library's kernels touches few pages.
HandleInfo& slot(Word handle, std::size_t step) {
    return table[(mix(1, handle >> 10) + (handle >> 4 & 63) + step * 67) % table.size()];
}

HandleInfo& claim(Word handle) {
    for (std::size_t step = 0; step < longest_probe; ++step) {
        HandleInfo& info = slot(handle, step);
        Word seen = 0;
        if (std::atomic_ref(info.handle).compare_exchange_strong(seen, handle) || seen == handle) return info;
    }
    HandleInfo& evicted = slot(handle, 0);
    store(evicted.handle, handle);
    return evicted;
}

}  // namespace

HandleInfo* find_handle(Word handle) {
    for (std::size_t step = 0; step < longest_probe; ++step) {
        HandleInfo& info = slot(handle, step);
        const Word seen = load(info.handle);
        if (seen == 0) break;
        if (seen == handle) return &info;
    }
    return nullptr;
}

HandleInfo& define_handle(Word handle, const char* name, Word image) {
    HandleInfo& info = claim(handle);
    store(info.name, name);
    store(info.image, image);
    store(info.stream, 0);
    store(info.recorded, 0);
    store(info.scan_plan, 0);
    store(info.pointer_plan, 0);
    store(info.waits_for, WaitsFor::nothing);
    store(info.device_from_one, 0);
    return info;
}

HandleInfo& find_or_define_handle(Word handle, const char* name) {
    HandleInfo* known = find_handle(handle);
    return known != nullptr ? *known : define_handle(handle, name);
}

record::Ref recorded(HandleInfo& info) {
    const Word value = load(info.recorded);
    return value >> 32 == process_generation ? static_cast<record::Ref>(value) : 0;
}

void set_recorded(HandleInfo& info, record::Ref ref) { store(info.recorded, Word{process_generation} << 32 | ref); }

}  // namespace cudiag::shim

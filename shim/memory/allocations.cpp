#include "memory/allocations.hpp"

#include <algorithm>
#include <mutex>

#include "driver/api.hpp"
#include "record/writer.hpp"
#include "stacks/site.hpp"

namespace cudiag::shim {
namespace {

using record::Allocation;
using AtSite = record::Holdings::AtSite;

constexpr std::size_t longest_probe = 32;

SpinLock lock;
std::array<AtSite, 1024> sums;

record::Memory& memory() { return the_record().memory; }

// The slot among those of `address` that holds `wanted`.
Allocation* find_slot(Word address, Word wanted) {
    auto& live = memory().live;
    for (std::size_t step = 0, first = mix(1, address); step < longest_probe; ++step) {
        Allocation& slot = live[(first + step) % live.size()];
        if (slot.address == wanted) return &slot;
    }
    return nullptr;
}

void place(const Allocation& allocation) {
    Allocation* slot = find_slot(allocation.address, allocation.address);
    if (slot == nullptr) slot = find_slot(allocation.address, 0);
    if (slot != nullptr) {
        *slot = allocation;
    } else {
        ++memory().lost_count;
    }
}

void bury(Allocation allocation, record::Site site) {
    allocation.free_site = site;
    allocation.freed = increment(memory().events);
    memory().freed[memory().free_count++ % memory().freed.size()] = allocation;
}

void add_to_sums(const Allocation& allocation) {
    const auto [native, python] = allocation.site;
    for (std::size_t step = 0, first = mix(native, python); step < longest_probe; ++step) {
        AtSite& sum = sums[(first + step) % sums.size()];
        if (sum.count != 0 && (sum.site.native != native || sum.site.python != python)) continue;
        sum = {sum.bytes + allocation.size, sum.count + 1, allocation.site};
        return;
    }
}

}  // namespace

void add_allocation(Word address, Word size, record::MemoryKind kind, Word events_before) {
    if (address == 0) return;
    std::unique_lock guard(lock);
    if (const Allocation* known = find_slot(address, address); known != nullptr && known->made > events_before) return;
    guard.unlock();
    Allocation allocation{.address = address,
                          .size = size,
                          .site = current_site(history_arena()),
                          .device = current_device(),
                          .kind = kind};
    guard.lock();
    allocation.made = increment(memory().events);
    place(allocation);
}

std::optional<Allocation> take_allocation(Word address) {
    const std::lock_guard guard(lock);
    Allocation* slot = address != 0 ? find_slot(address, address) : nullptr;
    if (slot == nullptr) return std::nullopt;
    const Allocation taken = *slot;
    slot->address = 0;
    return taken;
}

void put_back(const Allocation& allocation) {
    const std::lock_guard guard(lock);
    place(allocation);
}

void note_freed(Allocation allocation) {
    const record::Site site = current_site(history_arena());
    const std::lock_guard guard(lock);
    bury(allocation, site);
}

void free_allocations_of(int device) {
    const record::Site site = current_site(history_arena());
    const std::lock_guard guard(lock);
    for (Allocation& allocation : memory().live) {
        const bool goes_with_context =
            allocation.kind == record::MemoryKind::device || allocation.kind == record::MemoryKind::managed;
        if (allocation.address == 0 || allocation.device != device || !goes_with_context) continue;
        bury(allocation, site);
        allocation.address = 0;
    }
}

void note_reused(Word address, Word size) {
    const std::lock_guard guard(lock);
    for (Allocation& freed : memory().freed) {
        if (freed.address != 0 && freed.address < address + size && address < freed.address + freed.size)
            freed.address = 0;
    }
}

Word add_readers(Word address, Word devices) {
    const std::lock_guard guard(lock);
    Allocation* slot = address != 0 ? find_slot(address, address) : nullptr;
    if (slot == nullptr) return 0;
    slot->readers |= devices;
    return slot->size;
}

void sum_holdings(int device, record::Holdings& holdings) {
    const std::lock_guard guard(lock);
    sums.fill({});
    for (const Allocation& allocation : memory().live) {
        const bool is_on_gpu =
            allocation.kind != record::MemoryKind::pinned && allocation.kind != record::MemoryKind::managed;
        if (allocation.address == 0 || allocation.device != device || !is_on_gpu) continue;
        holdings.bytes += allocation.size;
        add_to_sums(allocation);
    }
    std::ranges::partial_sort_copy(sums, holdings.largest, std::ranges::greater(), &AtSite::bytes, &AtSite::bytes);
}

}  // namespace cudiag::shim

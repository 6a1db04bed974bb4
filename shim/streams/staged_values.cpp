#include "streams/staged_values.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "driver/api.hpp"
#include "streams/capture_gate.hpp"

namespace cudiag::shim {
namespace {

constexpr Word most_staged_bytes = 512 << 10;
constexpr Word ring_bytes = sizeof(SharedWithGpu::values);

struct StagedValues {
    Word launch;    // its number
    Word position;  // among all bytes that its context has staged
    record::Launch* entry;
    ContextPages* pages;
    Values values;
};

// The latest. Mapped on first use, since as a static array its defaults would be written at every process's start.
using StagedList = std::array<StagedValues, 4096>;
StagedList* staged;
Word staged_count;
SpinLock staging_lock;

std::size_t staged_size(const Values& values) { return std::min(values.span(), most_staged_bytes); }

Word reserve(ContextPages& pages, std::size_t size, std::uint16_t stream) {
    const Word room = ring_bytes - pages.staged_bytes % ring_bytes;
    if (size > room) pages.staged_bytes += room;
    const Word position = std::exchange(pages.staged_bytes, pages.staged_bytes + size);
    if (std::exchange(pages.last_staging_stream, stream) != stream) pages.staged_bytes_at_stream_change = position;
    return position;
}

void scan(const StagedValues& copy) {
    record::Launch& launch = *copy.entry;
    if (copy.launch != load(launch.number) || load(launch.scan) != 0) return;
    const Word ticket = load(launch.ticket);
    const Word completed = load(the_record().streams[load(launch.stream)].completed);
    // The copy has run if the fence between it and the kernel has.
    if ((ticket != 0 && ticket <= completed) || load(launch.behind_marker) > completed) return;
    if ((load(launch.lapses) & record::lapse::values_unread) != 0) return;
    // Later copies in the same stream never ran. Only another stream's can have overwritten these bytes.
    const ContextPages& pages = *copy.pages;
    if (pages.staged_bytes - copy.position > ring_bytes && pages.staged_bytes_at_stream_change > copy.position) {
        std::atomic_ref(launch.lapses).fetch_or(record::lapse::values_unread);
        return;
    }
    ValueScanner scanner(copy.values);
    scanner.read(std::span(pages.shared->values).subspan(copy.position % ring_bytes, staged_size(copy.values)));
    store(launch.scan, scanner.record());
}

}  // namespace

record::Lapses stage_values(const Values& values, record::Stream& stream, record::Launch& launch, Word number) {
    const std::size_t size = staged_size(values);
    ContextPages* pages = load(state_of(stream).pages);
    const CaptureGate gate;
    std::unique_lock guard(staging_lock);
    if (staged == nullptr) staged = map_zeroed<StagedList>();
    if (!gate.is_open() || pages == nullptr || staged == nullptr) return record::lapse::values_unread;
    const Word position = reserve(*pages, size, slot_of(stream));
    guard.unlock();
    std::byte* copy = &pages->shared->values[position % ring_bytes];
    if (driver_api()->copy_to_host(copy, values.address, size, load(stream.handle)) != 0)
        return record::lapse::values_unread;
    guard.lock();
    (*staged)[staged_count++ % staged->size()] = {number, position, &launch, pages, values};
    return size < values.span() ? record::lapse::values_staged_in_part : 0;
}

void scan_staged_values() {
    const std::lock_guard guard(staging_lock);
    for (Word index = staged_count - std::min<Word>(staged_count, std::tuple_size_v<StagedList>); index < staged_count;
         ++index)
        scan((*staged)[index % staged->size()]);
}

void reset_staged_values_after_fork() { staged_count = 0; }

}  // namespace cudiag::shim

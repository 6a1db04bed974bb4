#include "sources/record/stream_watch.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace cudiag {
namespace {

bool needs_marker(const record::Stream& stream, std::uint64_t completed) {
    return completed < stream.last_launch && stream.marked > completed;
}

}  // namespace

// Yama and some containers forbid this to all but a process's ancestors.
StreamWatch::Markers StreamWatch::read_markers(const Pulse& pulse) const {
    Markers markers;
    for (std::size_t slot = record::overflow_stream + 1; pulse.pid > 0 && slot < pulse.streams.size(); ++slot) {
        const record::Stream& stream = pulse.streams[slot];
        const std::uint64_t seen = slot < streams_.size() ? streams_[slot].completed : 0;
        if (!needs_marker(stream, std::max(stream.completed, seen))) continue;
        std::uint32_t marker = 0;
        const iovec own{&marker, sizeof marker}, theirs{reinterpret_cast<void*>(stream.marker_address), sizeof marker};
        if (process_vm_readv(pulse.pid, &own, 1, &theirs, 1, 0) == sizeof marker) {
            markers.tickets[slot] = record::ticket_in(marker, stream.enqueued);
        } else if (errno == ESRCH) {
            markers.is_process_gone = true;
        }
    }
    return markers;
}

StreamWatch StreamWatch::in_record(const RecordView& view, std::int64_t at_ms) {
    StreamWatch watch(view.header().stall_ms);
    watch.at_ms_ = at_ms;
    watch.see(view.data().streams, view.data().waits, {});
    watch.launched_ms_ = at_ms;
    watch.has_markers_ = view.header().interrupted_ms == at_ms && view.header().mode != Mode::off;
    return watch;
}

void StreamWatch::look(const Pulse& pulse) {
    const Markers markers = read_markers(pulse);
    // A dying process loses its memory before it lets go of its record.
    if (markers.is_process_gone && has_markers_) return;
    at_ms_ = monotonic_ms();
    if (std::exchange(launches_, pulse.launches) != pulse.launches) launched_ms_ = at_ms_;
    see(pulse.streams, pulse.waits, markers);
}

void StreamWatch::see(std::span<const record::Stream> streams, std::span<const record::Wait> waits,
                      const Markers& markers) {
    const bool is_first = streams_.empty();
    streams_.resize(streams.size());
    has_markers_ = true;
    for (std::size_t slot = record::overflow_stream + 1; slot < streams.size(); ++slot) {
        const record::Stream& recorded = streams[slot];
        Stream& seen = streams_[slot];
        std::uint64_t completed = std::max(recorded.completed, seen.completed);
        if (needs_marker(recorded, completed)) {
            const auto marked = markers.tickets.find(slot);
            has_markers_ = has_markers_ && marked != markers.tickets.end();
            if (marked != markers.tickets.end()) completed = std::max(completed, marked->second);
        } else if (completed < recorded.last_launch && recorded.marker_address == 0) {
            has_markers_ = false;
        }
        if (completed == recorded.completed && recorded.moved_ms > 0) {
            seen.still_since_ms = recorded.moved_ms;
        } else if (!is_first && (completed != seen.completed || !seen.has_unfinished_launch)) {
            seen.still_since_ms = at_ms_;
        }
        seen.completed = completed;
        seen.has_unfinished_launch = completed < recorded.last_launch;
    }
    has_long_wait_ = stall_ms_ > 0 && std::ranges::any_of(waits, [&](const record::Wait& wait) {
                         return wait.lasted_ms(at_ms_) >= stall_ms_;
                     });
}

bool StreamWatch::is_stuck(std::size_t slot) const {
    if (slot >= streams_.size() || stall_ms_ <= 0 || !streams_[slot].has_unfinished_launch) return false;
    return !streams_[slot].still_since_ms || at_ms_ - *streams_[slot].still_since_ms >= stall_ms_;
}

// A launch into a full queue blocks too, and records no wait.
bool StreamWatch::may_hang() const {
    if (!has_long_wait_ && !has_stopped_launching()) return false;
    for (std::size_t slot = 0; slot < streams_.size(); ++slot) {
        if (is_stuck(slot)) return true;
    }
    return false;
}

}  // namespace cudiag

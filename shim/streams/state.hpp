// What the shim keeps of each stream, and the tickets that number its work.
#pragma once

#include <mutex>

#include "record/writer.hpp"

namespace cudiag::shim {

constexpr std::size_t stream_slots = std::tuple_size_v<decltype(record::Record::streams)>;

// The shim's own pages: memory from the driver would vanish with its context.
struct SharedWithGpu {
    std::array<std::uint32_t, stream_slots> tickets;
    std::array<std::byte, 2 << 20> values;
};

// Each context has its own, since a registration ends, for every GPU, with the context that made it.
struct ContextPages {
    Word context;  // 0 for pages that are not registered
    Word address;  // of `shared`, as the GPU sees it
    SharedWithGpu* shared;
    bool has_one_queue;  // all of the context's streams share it
    Word staged_bytes;   // ever
    Word staged_bytes_at_stream_change;
    std::uint16_t last_staging_stream;
};

// What the shim keeps of a stream beside its record::Stream. Threads share it.
struct alignas(128) StreamState {
    SpinLock ticket_lock;     // keeps tickets and markers in one order
    SpinLock handle_lock;     // while it is held, the stream is not destroyed
    ContextPages* pages;      // null until its markers have a place
    Word last_blocker;        // the newest ticket of work that may be waiting for the host or a peer
    record::Lapses given_up;  // why `sync` does not wait for it until it has drained

    // The legacy stream and a context's blocking streams wait for each other.
    bool is_ordered_implicitly;
    std::uint16_t legacy;                      // of a blocking stream: that stream's slot
    Word followed_legacy, followed_by_legacy;  // the newest tickets that each is known to wait for
};

inline constinit std::array<StreamState, stream_slots> stream_states{};

inline std::uint16_t slot_of(const record::Stream& stream) {
    return static_cast<std::uint16_t>(&stream - the_record().streams.data());
}

inline StreamState& state_of(const record::Stream& stream) { return stream_states[slot_of(stream)]; }

// All but the overflow slot.
inline std::span<record::Stream> named_streams() {
    record::Record& record = the_record();
    return std::span(record.streams).first(load(record.header.stream_count)).subspan(record::overflow_stream + 1);
}

inline bool has_unfinished_launch(record::Stream& stream) { return load(stream.completed) < load(stream.last_launch); }
inline bool is_drained(record::Stream& stream) { return load(stream.completed) >= load(stream.enqueued); }

// For what is no launch and may hold one up. It must have been enqueued.
inline Word take_ticket(record::Stream& stream) {
    const std::lock_guard guard(state_of(stream).ticket_lock);
    const Word ticket = stream.enqueued + 1;
    store(stream.enqueued, ticket);
    return ticket;
}

[[gnu::noinline]] inline void begin_busy_spell(record::Stream& stream, Word ticket) {
    const std::int64_t now = monotonic_microseconds();
    store(stream.busy_ticket, ticket);
    store(stream.busy_since_us, now);
    store(stream.moved_ms, now / 1000);
}

// The same for a launch, under the stream's `ticket_lock`.
inline void give_ticket(record::Stream& stream, record::Launch& launch) {
    const Word ticket = stream.enqueued + 1;
    launch.skipped = static_cast<std::uint32_t>(stream.enqueued - stream.last_launch);
    if (!has_unfinished_launch(stream)) [[unlikely]]
        begin_busy_spell(stream, ticket);
    store(launch.ticket, ticket);
    store(stream.enqueued, ticket);
    store(stream.last_launch, ticket);
    if (launch.work != record::Work::copy) ++stream.kernels;
}

}  // namespace cudiag::shim

// The streams that the program has used, and the tickets that number their work.
#pragma once

#include <span>

#include "cudiag/record.hpp"
#include "support.hpp"

namespace cudiag::shim {

constexpr std::size_t stream_slots = std::tuple_size_v<decltype(record::Record::streams)>;

struct ContextPages;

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

StreamState& state_of(const record::Stream& stream);
std::uint16_t slot_of(const record::Stream& stream);

// All but the overflow slot.
std::span<record::Stream> named_streams();

// `context` is the current one, which a default stream belongs to. `handle` is never 0: see Call::stream().
// Null if it has not been used.
record::Stream* find_stream(Word context, Word handle);

// Gives it a slot in the record, or the overflow slot.
record::Stream& open_stream(Word context, Word handle);

void note_stream_created(Word handle, bool is_blocking);
int device_of_stream(Word handle);  // -1 if its creation was not seen

// Before the handle ends.
void close_stream(record::Stream& stream);
void forget_stream(Word handle);

inline bool has_unfinished_launch(record::Stream& stream) { return load(stream.completed) < load(stream.last_launch); }
inline bool is_drained(record::Stream& stream) { return load(stream.completed) >= load(stream.enqueued); }

// For what is no launch and may hold one up. It must have been enqueued.
Word take_ticket(record::Stream& stream);

// The same for a launch, under the stream's `ticket_lock`.
void give_ticket(record::Stream& stream, record::Launch& launch);

void reset_streams_after_fork();

}  // namespace cudiag::shim

// What is known of one stream's progress flows along the program's own order: once work has finished,
// so has everything that it waited for.
#pragma once

#include "streams/state.hpp"

namespace cudiag::shim {

// Reached when the stream has completed that ticket.
struct Point {
    Word ticket;
    std::uint16_t stream;
};

// `ticket` was read before the wait, or written by the marker, that proves it. After a fault nothing changes.
void note_completed(record::Stream& stream, Word ticket);

// Raises the stream's count of completed work to what its markers say. It makes no driver call.
void read_marker(record::Stream& stream);

// The operation with this ticket does not end before `source` is reached.
void note_wait(record::Stream& stream, Word ticket, Point source);

// What is left in the stream has gone without running, which tells nothing about what it waited for.
void abandon_work(record::Stream& stream);

// The unfinished work of other streams that a stream's next operation waits for unasked, since one of the two
// is the legacy stream. Make it before the operation is enqueued.
class ImplicitOrder : Pinned {
public:
    ImplicitOrder() = default;  // NOLINT(cppcoreguidelines-pro-type-member-init): too hot to clear

    void find(record::Stream& stream) {
        if (load(state_of(stream).is_ordered_implicitly)) find_sources(stream);
    }
    bool holds_up() const { return count_ != 0; }

    // Once an operation has been enqueued.
    void follow(record::Stream& stream, Word ticket);

private:
    void find_sources(record::Stream& stream);

    std::array<Point, 16> sources_;
    std::size_t count_ = 0;
};

}  // namespace cudiag::shim

// A marker is a stream's write of a ticket to host memory. A fault stops the stream, so the last ticket written
// says how far it came, and what is queued behind the next marker never began.
#pragma once

#include "streams/state.hpp"

namespace cudiag::shim {

// These need the stream's context to be current, and return why no marker can be had, or 0.

record::Lapses prepare_markers(record::Stream& stream);

// Behind all that has a ticket. The caller holds the stream's `ticket_lock`.
record::Lapses mark_last_ticket(record::Stream& stream);

// With a ticket of its own, so that it also stands for what has none.
record::Lapses add_fence(record::Stream& stream, Word& ticket);

}  // namespace cudiag::shim

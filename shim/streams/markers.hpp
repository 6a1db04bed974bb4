// A marker is a stream's write of a ticket to pinned host pages, which stay readable after a fault. A fault stops the
// stream, so the last ticket written says how far it came, and what is queued behind the next marker never began.
#pragma once

#include "streams/state.hpp"

namespace cudiag::shim {

// These need the stream's context to be current, and return why no marker can be had, or 0.

record::Lapses prepare_markers(record::Stream& stream);

// Behind all that has a ticket. The caller holds the stream's `ticket_lock`.
record::Lapses mark_last_ticket(record::Stream& stream);

// With a ticket of its own, so that it also stands for what has none.
record::Lapses add_fence(record::Stream& stream, Word& ticket);

// As the current context allocates memory. By its first launch, another GPU may already be waiting for a peer.
void pin_pages_early();

void release_pages_of(Word context);
void reset_pages_after_fork();

}  // namespace cudiag::shim

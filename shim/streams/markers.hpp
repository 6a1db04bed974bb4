// Markers, and the pinned pages that the GPU writes them to.
#pragma once

#include "streams/state.hpp"

namespace cudiag::shim {

// These need the stream's context to be current, and return why no marker can be had, or 0.

record::Lapses prepare_markers(record::Stream& stream);

// Behind all that has a ticket. The caller holds the stream's `ticket_lock`.
record::Lapses mark_last_ticket(record::Stream& stream);

// With a ticket of its own, so that it also stands for what has none.
record::Lapses add_fence(record::Stream& stream, Word& ticket);

// Gives the stream its context's pages, which must be the current one. Returns why that cannot be done now, or 0.
record::Lapses attach_pages(record::Stream& stream);

// As the current context allocates memory. By its first launch, another GPU may already be waiting for a peer.
void pin_pages_early();

// After a call for markers has failed.
record::Lapses note_markers_refused(int status);

void release_pages_of(Word context);
void reset_pages_after_fork();

}  // namespace cudiag::shim

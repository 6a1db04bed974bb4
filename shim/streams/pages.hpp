// Host memory that a context's streams write to, and that stays readable after a fault.
#pragma once

#include "streams/state.hpp"

namespace cudiag::shim {

// Gives the stream its context's pages, which must be the current one. Returns why that cannot be done now, or 0.
record::Lapses attach_pages(record::Stream& stream);

// As the current context allocates memory. By its first launch, another GPU may already be waiting for a peer.
void pin_pages_early();

// After a call for markers has failed.
record::Lapses note_markers_refused(int status);

void release_pages_of(Word context);
void reset_pages_after_fork();

}  // namespace cudiag::shim

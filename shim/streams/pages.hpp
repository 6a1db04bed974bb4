// Host memory that a context's streams write to, and that stays readable after a fault.
#pragma once

#include "streams/streams.hpp"

namespace cudiag::shim {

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

// Gives the stream its context's pages, which must be the current one. Returns why that cannot be done now, or 0.
record::Lapses attach_pages(record::Stream& stream);

// As the current context allocates memory. By its first launch, another GPU may already be waiting for a peer.
void pin_pages_early();

// After a call for markers has failed.
record::Lapses note_markers_refused(int status);

void release_pages_of(Word context);
void reset_pages_after_fork();

}  // namespace cudiag::shim

// Why less is known of a launch than its mode promises. A launch may have several of these bits.
#pragma once

#include <cstdint>

namespace cudiag::record {

using Lapses = std::uint16_t;

namespace lapse {

// `sync` did not see it finish.
constexpr Lapses deadline = 1 << 0;  // a wait for it, or for work that it was launched beside or behind, ran out
constexpr Lapses gate = 1 << 1;      // it waits for the host, or is behind work that does

// It got no marker, and for the first of these no wait either.
constexpr Lapses capture = 1 << 2;
constexpr Lapses no_stream_slot = 1 << 3;
constexpr Lapses markers_refused = 1 << 4;
constexpr Lapses not_pinned = 1 << 5;  // pinning the markers' pages would have waited for running work
constexpr Lapses one_queue = 1 << 6;   // all streams share a queue, which a marker behind it would hold up
constexpr Lapses sparse_markers = 1 << 7;
constexpr Lapses long_queue = 1 << 8;  // more markers could fill the queue of a stream that waits for the host

constexpr Lapses no_room = 1 << 9;  // for its stack or its name

constexpr Lapses values_scanned_in_part = 1 << 10;
constexpr Lapses values_staged_in_part = 1 << 11;
constexpr Lapses values_unread = 1 << 12;

// Only in records of format 1.
constexpr Lapses unexplained = 1 << 13;
constexpr Lapses values_unconfirmed = 1 << 14;  // their copy may never have run, unless the kernel did

}  // namespace lapse
}  // namespace cudiag::record

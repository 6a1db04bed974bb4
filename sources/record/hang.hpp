// The kernel that a program has been waiting for, if there is one.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/binary/symbolizer.hpp"
#include "sources/record/stream_watch.hpp"

namespace cudiag {

// Nothing if it waits for a collective, which only the ranks together can explain.
std::optional<Hang> read_hang(const RecordView& view, const StreamWatch& watch, Symbolizer& symbolizer);

}  // namespace cudiag

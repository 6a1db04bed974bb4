// The kernel that a program has been waiting for, if there is one.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/binary/symbolizer.hpp"
#include "sources/record/sighting.hpp"

namespace cudiag {

// Nothing if it waits for a collective, which only the ranks together can explain.
std::optional<Hang> read_hang(const RecordView& view, const Sighting& sighting, Symbolizer& symbolizer);

}  // namespace cudiag

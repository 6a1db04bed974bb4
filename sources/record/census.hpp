// Reads the companion's account of PyTorch's memory, and adds what the record's allocations show of its growth.
#pragma once

#include "cudiag/evidence/companion.hpp"
#include "sources/record/view.hpp"

namespace cudiag {

std::optional<MemoryCensus> read_census(const RecordView& view, const std::vector<std::string>& exceptions);

}  // namespace cudiag

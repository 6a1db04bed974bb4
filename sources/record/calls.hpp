// A record's failures and launches, as evidence.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/record/sites.hpp"

namespace cudiag {

// Fills in the fault, the failures and the recent launches.
void read_calls(const RecordView& view, RecordSites& sites, Evidence& evidence);

std::vector<Launch> read_launches(const RecordView& view, RecordSites& sites, std::span<const record::Launch> recorded);

}  // namespace cudiag

// A record's failures and launches, as evidence.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/record/sites.hpp"

namespace cudiag {

// Fills in the fault, the failures and the recent launches.
// If a dump shows that it `has_faulted`, there is a fault even though no call has met it.
void read_calls(const RecordView& view, RecordSites& sites, bool has_faulted, Evidence& evidence);

std::vector<Launch> read_launches(const RecordView& view, RecordSites& sites, std::span<const record::Launch> recorded);

}  // namespace cudiag

// A record's failures and launches, as evidence.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/record/sites.hpp"

namespace cudiag {

// Fills in the fault, the failures and the recent launches.
void read_calls(const RecordView& view, RecordSites& sites, Evidence& evidence);

}  // namespace cudiag

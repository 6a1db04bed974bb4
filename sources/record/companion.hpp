// Reads the notes that the companion wrote from inside Python.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/record/sites.hpp"

namespace cudiag {

void read_companion(const RecordView& view, RecordSites& sites, Evidence& evidence);

}  // namespace cudiag

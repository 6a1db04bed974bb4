#pragma once

#include "cudiag/evidence.hpp"
#include "sources/machine/launcher.hpp"
#include "sources/record/sites.hpp"

namespace cudiag {

// Fills Evidence::job, and gives the process the rank and the node's name that its launcher knows it by.
void read_job(const RecordView& view, RecordSites& sites, Evidence& evidence);

Placement placement_of(const RecordView& view);
bool is_one_of_many(const RecordView& view);  // it has a communicator, or a launcher started several
void place(const Placement& placement, Evidence& evidence);

}  // namespace cudiag

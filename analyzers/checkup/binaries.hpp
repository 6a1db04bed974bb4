// Files that a job could not load here, or not run.
#pragma once

#include "cudiag/report.hpp"

namespace cudiag {

// Adds to what was found of the machine. A flaw in a file that a job can well do without is a note.
void check_binaries(const Evidence& evidence, Report& report);

// The major version of the runtime that it needs or holds; 0 for none.
int runtime_of(const CudaBinary& binary);

}  // namespace cudiag

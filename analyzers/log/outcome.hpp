// What to say of a job's end, and of the errors that it got past, beside any finding.
#pragma once

#include "cudiag/evidence/output.hpp"
#include "cudiag/report.hpp"

namespace cudiag {

// Adds notes, and with no finding the verdict.
void describe_outcome(Report& report, const Output& output);

}  // namespace cudiag

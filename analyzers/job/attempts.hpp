// An elastic job, whose workers torchrun starts again after a failure.
#pragma once

#include "analyzers/job/outcomes.hpp"

namespace cudiag {

// Says which attempt the finding is of, if its job had several, and whether the last ran to the end.
void place_among_attempts(Finding& finding, const JobKey& key, const Jobs& jobs);

// Puts the latest attempt's findings first, and takes out those that a job recovered from.
void order_by_attempt(Report& report);

}  // namespace cudiag

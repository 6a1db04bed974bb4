// What would go wrong if a job ran here: the table and the findings of `cudiag doctor`. docs/doctor.md describes them.
#pragma once

#include "cudiag/report.hpp"

namespace cudiag {

// The evidence must have a check-up.
Report report_on_checkup(const Evidence& evidence);

}  // namespace cudiag

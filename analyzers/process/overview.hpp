// The report of one process, with those of its last launches marked that the findings point to.
#pragma once

#include <vector>

#include "cudiag/report.hpp"

namespace cudiag {

// Gives each finding's origin the process's GPU, rank, host and pid. The process is listed unless its pid is 0.
Report make_report(const Evidence& evidence, std::vector<Finding> findings);

}  // namespace cudiag

// What a script should do about a job.
#pragma once

#include "cudiag/report.hpp"

namespace cudiag {

// Sets the fact `node_at_fault` where what was measured on the machine shows that.
void judge_node(Finding& finding, const Evidence& evidence);

// From its findings alone, so it serves a stored report too.
void decide_action(Report& report);

}  // namespace cudiag

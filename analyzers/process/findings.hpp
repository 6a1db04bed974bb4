// What went wrong in one process.
#pragma once

#include <vector>

#include "cudiag/finding.hpp"

namespace cudiag {

// Asks each family of causes in turn.
Finding analyze_call(const Evidence& evidence, const FailedCall& call);

// Likeliest first, each cause once; empty for a healthy process.
std::vector<Finding> analyze_process(const Evidence& evidence);

}  // namespace cudiag

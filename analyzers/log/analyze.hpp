// Findings from text alone.
#pragma once

#include <vector>

#include "analyzers/common/draft.hpp"

namespace cudiag {

// Likeliest first. The evidence must have an output.
std::vector<Finding> analyze_output(const Evidence& evidence);

// A meaning's candidates, in the catalogue's words.
std::vector<Finding> candidates_of(const Meaning& meaning, const Values& values);

}  // namespace cudiag

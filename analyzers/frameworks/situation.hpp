// What a framework's rule may ask about a finding. docs/extending.md lists the parts.
#pragma once

#include "cudiag/finding.hpp"

namespace cudiag {

// Each part has one line for each thing that it holds, and none if that is not known.
using Situation = std::map<std::string, std::string>;

Situation situation_of(const Finding& finding, const Evidence& evidence);

}  // namespace cudiag

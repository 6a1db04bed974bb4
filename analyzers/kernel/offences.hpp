// Pointers that a kernel must not use: freed, the host's, another GPU's, or to more than it can index.
#pragma once

#include "analyzers/culprit/culprit.hpp"

namespace cudiag {

// CUDA does not tell the address of an illegal access, so none of these is more than likely.
std::optional<Finding> analyze_pointers(const Evidence& evidence, const Culprit& all);

}  // namespace cudiag

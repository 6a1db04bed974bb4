// Device-side assertions, most of which mean that a tensor holds a bad value.
#pragma once

#include <optional>

#include "analyzers/culprit/culprit.hpp"

namespace cudiag {

Finding analyze_assertion(const Evidence& evidence);

// An illegal access by a kernel that was given a bad value and has no check for it.
std::optional<Finding> analyze_unchecked_values(const Evidence& evidence, const Culprit& culprit);

}  // namespace cudiag

// Calls that were refused for what they were given, or for when they came.
#pragma once

#include <optional>

#include "cudiag/finding.hpp"

namespace cudiag {

std::optional<Finding> analyze_launch(const Evidence& evidence, const FailedCall& call);
std::optional<Finding> analyze_capture(const Evidence& evidence, const FailedCall& call);
std::optional<Finding> analyze_arguments(const Evidence& evidence, const FailedCall& call);
std::optional<Finding> analyze_blas(const Evidence& evidence, const FailedCall& call);

}  // namespace cudiag

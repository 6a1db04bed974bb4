// A driver that is absent, a stub, too old, at odds with its kernel module, or unable to start.
#pragma once

#include <optional>

#include "analyzers/common/draft.hpp"

namespace cudiag {

std::optional<Finding> analyze_driver(const Evidence& evidence, const FailedCall& call);

// Completes a driver-too-old draft, for a driver that is proved older than this major version of CUDA.
Finding describe_old_driver(Draft draft, const Evidence& evidence, int major);

}  // namespace cudiag

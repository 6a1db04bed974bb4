// A GPU that is not there by that number, is taken, or is out of reach after a fork.
#pragma once

#include <optional>
#include <vector>

#include "analyzers/common/draft.hpp"

namespace cudiag {

std::optional<Finding> analyze_device(const Evidence& evidence, const FailedCall& call);

// Those that are measured to admit no further process.
std::vector<std::size_t> busy_ordinals(const Evidence& evidence);

// Completes a device-busy draft, for one of those.
Finding describe_busy_gpu(Draft draft, const Evidence& evidence, std::size_t ordinal);

}  // namespace cudiag

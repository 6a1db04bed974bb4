// A real lack of device memory. A dead context that poses as one never gets here: it is a fault.
#pragma once

#include <optional>

#include "cudiag/finding.hpp"

namespace cudiag {

std::optional<Finding> analyze_memory(const Evidence& evidence, const FailedCall& call);

}  // namespace cudiag

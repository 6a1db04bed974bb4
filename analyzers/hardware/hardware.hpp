// Failures of the GPU itself, and what the kernel's log says of any fault.
#pragma once

#include <optional>
#include <string>

#include "analyzers/hardware/xid_need.hpp"
#include "cudiag/finding.hpp"

namespace cudiag {

// For a failure that is known only by its Xid.
std::string fix_after_xid(XidNeed need);

// Takes the finding for Evidence::fault. If the hardware is shown to have failed, that replaces its cause;
// else it gains the Xid lines of this process.
Finding weigh_hardware(const Evidence& evidence, Finding finding);

// Explains a call by a failure of the hardware, if one is shown.
std::optional<Finding> analyze_hardware(const Evidence& evidence, const FailedCall& call);

// What is shown of the visible GPUs before any work has run on them.
std::optional<Finding> check_hardware(const Evidence& evidence);

}  // namespace cudiag

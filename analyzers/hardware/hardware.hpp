// Failures of the GPU itself, and what the kernel's log says of any fault.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cudiag/finding.hpp"

namespace cudiag {

// What an Xid asks of the GPU's user, as NVIDIA's catalogue has it, from the least to the most.
enum class XidNeed : std::uint8_t {
    nothing,  // no failure of the GPU is shown
    restart,  // the GPU failed under this program, and works again
    reset,
};

// `words` is the line, or any part of it that holds the severity or the recovery action. Monitors give neither.
XidNeed need_after_xid(int code, std::string_view words);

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

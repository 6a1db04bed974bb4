// Faults other than assertions.
#pragma once

#include "cudiag/finding.hpp"

namespace cudiag {

Finding analyze_kernel_fault(const Evidence& evidence);

}  // namespace cudiag

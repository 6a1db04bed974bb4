// Host code that crashed on an address of the GPU's.
#pragma once

#include "cudiag/finding.hpp"

namespace cudiag {

// For evidence that has such a crash.
Finding analyze_host_crash(const Evidence& evidence);

}  // namespace cudiag

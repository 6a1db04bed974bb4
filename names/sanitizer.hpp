// How compute-sanitizer is told to check one kernel.
#pragma once

#include <string>

#include "cudiag/evidence/calls.hpp"

namespace cudiag {

// The value of its --kernel-name: kns=scale.
std::string sanitizer_filter(const Kernel& kernel);

}  // namespace cudiag

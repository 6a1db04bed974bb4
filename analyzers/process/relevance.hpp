// Programs handle many failures. This decides which could be why the program ended badly.
#pragma once

#include <vector>

#include "cudiag/evidence.hpp"

namespace cudiag {

// A launch that was refused, however the program ended.
bool never_ran(const FailedCall& call);

// Likeliest first; empty if the program ended well.
std::vector<const FailedCall*> possible_causes_of_exit(const Evidence& evidence);

}  // namespace cudiag

// A rank that ended for a reason that is not CUDA's, and so left the others waiting.
#pragma once

#include "cudiag/finding.hpp"

namespace cudiag {

// By an exception or a signal. An exit status alone says too little.
bool has_failed_by_itself(const Member& member);

// `wait` describes the others' wait for it.
Finding describe_dead_rank(const Member& member, const Finding& wait);

}  // namespace cudiag

// What a refused launch may have run into.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

void describe_limits(const CallFacts& facts, record::Failure& failure);

}  // namespace cudiag::shim

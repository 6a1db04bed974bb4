// The calls that allocate, free or share memory.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

// Null for any other function.
Handler memory_handler_for(const Function& function);

}  // namespace cudiag::shim

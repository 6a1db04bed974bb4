#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

// Null for a function whose success needs no bookkeeping.
Handler handler_for(const Function& function);

}  // namespace cudiag::shim

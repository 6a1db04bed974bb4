// Copies and fills run in streams as kernels do, and can fault after their call has returned.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

// Null for any other function.
Handler copy_handler_for(const Function& function);

}  // namespace cudiag::shim

#pragma once

#include "cpython/stack.hpp"
#include "stacks/native_stack.hpp"

namespace cudiag::shim {

// Where the program is now.
inline record::Site current_site(const Arena& arena) { return {NativeStack().intern(arena), python_stack(arena)}; }

}  // namespace cudiag::shim

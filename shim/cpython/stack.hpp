// Python stacks, read from the interpreter's memory without the GIL and without linking to it.
#pragma once

#include "record/arena.hpp"

namespace cudiag::shim {

// 0 without Python, or with a version whose layout is not known.
Ref python_stack(const Arena& arena);

// A list of the other threads' stacks. Autograd's threads have none of their own.
Ref other_python_stacks(const Arena& arena);

}  // namespace cudiag::shim

// Recognises a native stack without unwinding it. A kernel that is launched again at the same depth nearly always
// has a stack that it had before, and comparing the words that decide a stack proves it.
#pragma once

#include "record/arena.hpp"

namespace cudiag::shim {

// The same as NativeStack().intern(arena).
Ref launch_stack(Ref kernel, const Arena& arena);

}  // namespace cudiag::shim

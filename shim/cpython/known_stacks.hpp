// Recognises a Python stack that was read before, without reading its texts again and without writing to Python.
#pragma once

#include "cpython/interpreter.hpp"
#include "record/arena.hpp"

namespace cudiag::shim {

// This thread's stack as `arena` holds it, or 0.
Ref known_python_stack(const Interpreter& interpreter, Word thread, const Arena& arena);

void remember_python_stack(const Interpreter& interpreter, Word thread, const Arena& arena, Ref stack);

}  // namespace cudiag::shim

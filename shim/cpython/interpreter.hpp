// The CPython in this process, if there is one. None of these functions needs the GIL.
#pragma once

#include "base/support.hpp"
#include "cpython/layout.hpp"

namespace cudiag::shim {

struct Interpreter {
    const PythonLayout* layout;
    const char* version;
    int (*is_initialized)();
    Word (*this_thread)();
    Word (*main_interpreter)();
    Word (*first_thread)(Word);
};

// Null unless a Python with a known layout is running.
const Interpreter* running_interpreter();

}  // namespace cudiag::shim

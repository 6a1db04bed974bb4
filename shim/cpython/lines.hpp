// Decodes CPython's tables from instruction offsets to lines. PyCode_Addr2Line() would need a live code
// object, and another thread's can be freed while it is read.
#pragma once

#include <span>

#include "cpython/layout.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {

struct PythonLine {
    int number;
    record::PythonSpan span;
    std::size_t deciding_bytes;  // the rest of the table has no say in it
};

// `offset` is in bytes.
PythonLine python_line(LineFormat format, std::span<const std::uint8_t> table, int first_line, std::int64_t offset);

}  // namespace cudiag::shim

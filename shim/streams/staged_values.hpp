// Where a stream cannot be waited for, it copies a kernel's labels or indices to host memory just before the kernel.
// They are looked at only after a fault.
#pragma once

#include "arguments/values.hpp"
#include "streams/state.hpp"

namespace cudiag::shim {

// Queues the copy; a fence must follow it. Returns what will be missing of the values, or 0.
record::Lapses stage_values(const Values& values, record::Stream& stream, record::Launch& launch, Word number);

// After a fault, once the markers have been read.
void scan_staged_values();

void reset_staged_values_after_fork();

}  // namespace cudiag::shim

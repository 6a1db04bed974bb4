// The program under test: what `cudiag selftest` has its child processes do on the GPU.
#pragma once

#include <string>

namespace cudiag {

// `task` is "describe" or "time", which print one JSON object, or "assert" or "store", which make a fault
// in the kernel selftest_TASK. The description's `obstacle` says why no fault may be made here; scripts/gpu-check
// reads it too. Throws UserError when a CUDA call fails.
void run_selftest_subject(const std::string& task);

}  // namespace cudiag

// A SIGSEGV is cudiag's business if the address is the GPU's.
#pragma once

#include <csignal>

namespace cudiag::shim {

// From the signal's handler, with its arguments. It takes no lock unless the address is the GPU's.
void record_crash_on_device_memory(const siginfo_t& info, const void* context);

}  // namespace cudiag::shim

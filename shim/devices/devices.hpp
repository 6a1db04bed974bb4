// CUDA's start-up, and the GPUs that it found.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

void on_init(Call& call);

// Does nothing before the program has initialised CUDA, or a second time.
void record_devices();

void reset_devices_after_fork();

}  // namespace cudiag::shim

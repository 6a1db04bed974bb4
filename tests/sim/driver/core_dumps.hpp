// What the driver does at a kernel's fault under CUDA_ENABLE_COREDUMP_ON_EXCEPTION.
#pragma once

#include "driver/dump_contents.hpp"

namespace sim {

// At cuInit; later changes have no effect.
void read_dump_settings();

// Has the kernel's operation write a dump if it faults, and appear in others' dumps while it runs.
void dump_at_fault(Operation& operation, const RunningGrid& grid);

}  // namespace sim

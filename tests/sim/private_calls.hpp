// What the simulated runtime asks of the driver where NVIDIA's uses private tables.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace sim {

struct CurrentContext {
    std::uint64_t id = 0;  // 0 if the thread has none, or it has been reset or destroyed
    int device = 0;
    bool is_primary = true;
};

}  // namespace sim

extern "C" CUresult simCurrentContext(sim::CurrentContext* current);

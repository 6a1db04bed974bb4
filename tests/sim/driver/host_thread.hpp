// The driver's own thread. It runs host functions, and keeps the GPUs going for a program that waits for one of
// them, or whose peer waits for an event, without calling CUDA.
#pragma once

#include "driver/machine.hpp"

namespace sim {

void wake_host_thread();

// The function runs later, without the driver's lock.
void run_on_host_thread(std::function<void()> function);

// Holds its stream until the function has returned.
Operation host_operation(std::function<void()> function);

}  // namespace sim

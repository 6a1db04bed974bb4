// A server may catch a fault and never end, so its diagnosis cannot wait for the end.
#pragma once

namespace cudiag::shim {

// After a fault. `cudiag run` is told; where there is none, a thread starts the reporter a moment later.
void report_fault_if_process_lives_on();

// As the process ends. It waits for a report that has begun. Safe in a signal handler.
void call_off_report_of_fault();

void reset_living_on_after_fork();

}  // namespace cudiag::shim

// Has the interpreter run the companion, python/companion, on its main thread and between two bytecodes. Asking for
// that takes no GIL and does not wait. While the main thread is blocked, the companion does not come.
#pragma once

namespace cudiag::shim {

void call_companion();

// Ever more rarely. A framework may be imported long after the first CUDA call.
void call_companion_now_and_then();

// Before a fault is stored, so that whoever sees the fault also sees that more is to come.
void expect_companion();

// After any failure is stored. It comes for the first, and for a fault.
void call_companion_to_failure();

void reset_companion_after_fork();

}  // namespace cudiag::shim

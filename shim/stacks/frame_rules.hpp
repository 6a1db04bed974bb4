// Fast unwinding on x86-64. libgcc reads a return address's unwind table once, and the rule is kept.
#pragma once

#include <span>

#include "base/support.hpp"

namespace cudiag::shim {

// Stores return addresses, beginning inside the shim, and returns how many. It returns 0 for a stack that
// needs a general unwinder: on another processor, in a fiber or a signal handler, or under generated code.
std::size_t unwind_by_rules(std::span<void*> addresses);

// The places of the return addresses above `frame`, and of the saved registers that lead to them, innermost first.
// While these words stay the same, so does the stack. It covers half as many frames as `slots` has room, or returns 0.
std::size_t find_deciding_slots(const Word* frame, std::span<const Word*> slots);

// After a library was unloaded.
void forget_frame_rules();

}  // namespace cudiag::shim

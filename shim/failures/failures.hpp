// Records calls that fail.
#pragma once

#include <span>

#include "calls/call.hpp"

namespace cudiag::shim {

struct FailedCall {
    Library library;
    const char* function;
    int status;
    const void* target;
    std::span<const Word> arguments;
    CallFacts facts;
    const char* message = nullptr;  // the loader's; it may come from inside the driver, which is then not called
    bool is_shims_own = false;      // then the stack says nothing about the program
};

// These return true if note_success() should hear of the function's next successes.
bool record_failure(const Call& call);
bool record_failure(const FailedCall& call, Word known_inner = 0);

// For a layer that sees a call begin and end without standing in its stack.
Word failures_on_this_thread();
bool record_enclosing_call(const FailedCall& call, Word failures_at_entry);

// As the process exits with a failure. If another preloaded library may have hidden why, finds out what it still can,
// or says so.
void look_past_layer_ahead();

void reset_failures_after_fork();

}  // namespace cudiag::shim

// A binding ties one entry stub to one real function.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

struct Lookup {
    int api_version = 0;
    bool per_thread_stream = false;
};

// A stub that watches `target`; `target` itself if it is a stub already or no stub is left.
void* hook_for(const Function& function, void* target, Lookup lookup);

const Route& route_of(Word binding);

// Null if no loaded library defines the function.
void* target_of(Word binding, const void* caller);

// Null if `address` is no stub.
void* target_of_hook(const void* address, const void* caller);

// After a failure, the function's successes leave assembly too, until they have told what became of it.
bool reports_success(Word binding);
void set_reports_success(Word binding, bool is_wanted);

// After a library was unloaded.
void forget_export_targets();

}  // namespace cudiag::shim

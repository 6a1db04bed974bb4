// Records each launch of a kernel, a graph or a copy, and has the mode add what it needs to tie a fault to it.
#pragma once

#include "calls/call.hpp"
#include "launches/request.hpp"

namespace cudiag::shim {

// Forwards the call. In `sync` mode it returns a fault that its own wait found.
void launch(Call& call, LaunchRequest&& request);

// For work that takes no place in the history.
void on_untracked_work(Call& call);

void reset_launches_after_fork();

}  // namespace cudiag::shim

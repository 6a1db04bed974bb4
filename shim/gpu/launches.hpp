// Records each launch of a kernel, a graph or a copy, and has the mode add what it needs to tie a fault to it.
#pragma once

#include "gpu/handles.hpp"
#include "hooks/call.hpp"

namespace cudiag::shim {

// Whether the call waits for its own work.
enum class Blocking : std::uint8_t { no, perhaps, until_done };

struct LaunchRequest {
    HandleInfo* work = nullptr;  // the kernel, graph or copy, if it is known
    Word kernel = 0;             // or the kernel's handle, which is looked up only if this layer needs it
    Word stream = 0;
    record::LaunchShape shape{};
    void* const* arguments = nullptr;
    record::Work kind = record::Work::kernel;
    Blocking blocking = Blocking::no;
    std::uint16_t ends = 0;  // of a copy, a bit for each of `arguments` that is an address
};

// Forwards the call. In `sync` mode it returns a fault that its own wait found.
void launch(Call& call, LaunchRequest request);

void reset_launches_after_fork();

// Forwards a call of NCCL's. Some call others, which must not be counted twice, and none may be made to wait.
void forward_to_nccl(Call& call);
bool is_inside_nccl();

}  // namespace cudiag::shim

// A launch, whichever call made it.
#pragma once

#include "driver/handles.hpp"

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

}  // namespace cudiag::shim

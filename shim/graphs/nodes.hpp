// Keeps what the kernels of a graph were given. A server holds many large graphs, so this has an allowance of its own.
#pragma once

#include "driver/handles.hpp"

namespace cudiag::shim {

struct KernelCall {
    HandleInfo& kernel;
    Word handle;  // the driver's
    record::LaunchShape shape;
    void* const* arguments;
};

// The node that is later found to hold the same call gets this place.
void remember_place(const KernelCall& call, record::Site site);

// A KernelNode, or 0 if the call cannot be read or the allowance is spent.
record::Ref record_node(const KernelCall& call);

}  // namespace cudiag::shim

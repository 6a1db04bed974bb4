// The index checks of torch.compile's kernels. A kernel's cubin names its generated source, which has the conditions.
#pragma once

#include "driver/kernel_models.hpp"

namespace sim::inductor {

// For each bare cubin that is loaded.
void read_source_of(const char* bytes);

Fault check_indices(const KernelCall& call);

// Whether the argument at this offset is known to be only read.
bool is_input(const KernelCall& call, std::size_t offset);

}  // namespace sim::inductor

// The rules of a launch, which kernel nodes share.
#pragma once

#include "driver/graph.hpp"
#include "driver/modules.hpp"

namespace sim {

// How many blocks the GPU holds at once.
int resident_blocks(const Function& function, const CUlaunchConfig& config);

int largest_cluster(const Function& function);
int checked_cluster_size(const Function& function, const CUlaunchConfig& config);

Work kernel_work(const CUDA_KERNEL_NODE_PARAMS_v3& node, std::vector<CUlaunchAttribute> attributes = {});

}  // namespace sim

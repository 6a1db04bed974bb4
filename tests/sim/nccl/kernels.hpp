// NCCL's kernels on the current GPU, under their real names.
#pragma once

#include <map>

#include "driver_client.hpp"
#include "nccl/task.hpp"

namespace sim::nccl {

class Kernels {
public:
    // Asks for each kernel's attributes, and passes over those that have no code for this GPU.
    bool load();

    // `argument` is from Backdoor::prepare_waiting_kernel().
    bool launch(const Task& first_task, CUstream stream, std::uint64_t argument) const;

private:
    std::map<Kind, CUfunction> best_;
};

}  // namespace sim::nccl

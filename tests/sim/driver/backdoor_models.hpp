// The driver's side of the backdoor.
#pragma once

#include "driver/kernel_models.hpp"

namespace sim {

// Like trusted_bytes(), but also for a range that was written piece by piece.
const std::byte* all_trusted_bytes(CUdeviceptr address, std::size_t size);

bool is_trust_taken_over();

// Models of CUB's last kernel of a reduction, and of NCCL's kernels.
Fault foretold_sum(const KernelCall& call);
Fault start_waiting(const KernelCall& call);

// If PyTorch is in the process, has its small operations repeated on the CPU.
void start_numbers();

}  // namespace sim

// Finds a process's GPUs in what is known of the machine.
#pragma once

#include <vector>

#include "cudiag/evidence/machine.hpp"

namespace cudiag {

// A library needs some memory for its kernels and workspace before it can start.
constexpr std::uint64_t little_room = 256 << 20;

// The GPU with this ordinal. With no ordinal, any of them if they are alike; else null.
const Gpu* gpu_of(const Machine& machine, int device);

// What NVML says of the GPU with this CUDA ordinal; null if it does not know it.
const Gpu* installed_gpu(const Machine& machine, std::size_t ordinal);

std::vector<GpuProcess> other_users(const Machine& machine, const Gpu& gpu, int own_pid);
std::uint64_t bytes_held_by(const std::vector<GpuProcess>& processes);

}  // namespace cudiag

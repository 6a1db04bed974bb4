// What the simulated cuBLAS and cuBLASLt share. Their types are opaque, so no cuBLAS header is needed.
#pragma once

#include "libraries/named_kernels.hpp"

namespace sim {

enum BlasStatus {
    success = 0,
    not_initialized = 1,
    alloc_failed = 3,
    invalid_value = 7,
    execution_failed = 13,
    not_supported = 15
};

struct BlasHandle {
    CUstream stream = nullptr;
    CUdeviceptr workspace = 0;
};

inline BlasStatus launch_product(CUstream stream, void* result) {
    return launch_named_kernel("simulated_gemm", stream, result) ? success : execution_failed;
}

}  // namespace sim

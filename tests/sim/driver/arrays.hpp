#pragma once

#include "driver/handles.hpp"

namespace sim {

// Its elements lie row after row in device memory.
struct Array : Handled<Array, CUarray> {
    CUDA_ARRAY3D_DESCRIPTOR shape{};
    CUdeviceptr address = 0;
    std::size_t row_bytes = 0, rows = 0;
};

}  // namespace sim

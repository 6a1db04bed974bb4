// Copies and fills. They check their ranges at the call, and fault if the memory has gone by the time they run.
#pragma once

#include "driver/machine.hpp"

namespace sim {

struct Copy {
    Operation operation;
    bool is_to_pageable, is_within_devices;
};

// A stream reads pageable memory before the call returns; a graph reads it at each launch.
enum class Pageable { read_now, read_later };

Copy plan_copy(const CUDA_MEMCPY3D& copy, Pageable pageable);
Operation fill_operation(const CUDA_MEMSET_NODE_PARAMS_v2& fill);

}  // namespace sim

// What the files of the simulated cuDNN share. Its numbers are those of cudnn_graph.h, which the toolkit lacks.
#pragma once

#include "libraries/named_kernels.hpp"

namespace sim::cudnn {

enum Status {
    success = 0,
    not_initialized = 1001,
    bad_param = 2000,
    null_pointer = 2002,
    not_finalized = 2004,
    not_supported = 3000,
    not_supported_shape = 3002,
    not_supported_arch = 3007,
    internal_error = 4000,
    execution_failed = 5000,
    execution_failed_in_runtime = 5003,
};

struct Handle {
    CUstream stream = nullptr;
    int arch = 0;  // 80 for sm_80
};

// Keeps the reason for cudnnGetLastErrorString().
Status refuse(Status status, const std::string& reason);

// A dead context gives `failure`, which hides the reason.
Status launch(const Handle* handle, const std::string& kernel, void* result, Status failure = execution_failed);

}  // namespace sim::cudnn

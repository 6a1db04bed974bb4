// What the texts among a binary's constants give away. They outlive stripping.
#pragma once

#include <string>

namespace cudiag {

// The major version of the CUDA runtime that is linked into the file, or the newest that cudiag knows if it is later.
// 0 if there is none, or one before 12.
int static_runtime_of(const std::string& binary);

// Whether the host's variable with this symbol only stands in for a __device__ or __constant__ one.
bool is_device_variable(const std::string& binary, std::string symbol);

}  // namespace cudiag

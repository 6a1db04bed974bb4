// The kernels that nvcc's generated code has registered.
#pragma once

#include "runtime/runtime.hpp"

namespace sim {

struct Kernel;

// Null if the runtime does not know it.
Kernel* find_kernel(const void* handle);
const char* name_of(const Kernel* kernel);

// Into the current context, at first use.
CUfunction load(Kernel* kernel);

}  // namespace sim

// The arguments of PyTorch's kernels that assert on their data.
#pragma once

#include "arguments/values.hpp"

namespace cudiag::shim {

// How to read a kernel's arguments, worked out once from its mangled name; 0 if its signature is not known.
std::uint32_t plan_value_scan(const char* mangled_name);

CheckedTensors find_checked_tensors(std::uint32_t plan, void* const* arguments, const record::LaunchShape& shape);

}  // namespace cudiag::shim

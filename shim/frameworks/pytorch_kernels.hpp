// The arguments of PyTorch's kernels that assert on their data.
#pragma once

#include "arguments/values.hpp"

namespace cudiag::shim {

// How to read a kernel's arguments, worked out once from its mangled name; 0 if its signature is not known.
std::uint32_t plan_value_scan(const char* mangled_name);

// A kernel of torch.compile gets its plan at its first launch, from the generated file on the stack.
bool needs_source(std::uint32_t plan);
std::uint32_t plan_from_source(const char* name, record::Ref python_stack);

CheckedTensors find_checked_tensors(std::uint32_t plan, void* const* arguments, const record::LaunchShape& shape);

}  // namespace cudiag::shim

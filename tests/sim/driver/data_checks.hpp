// Models of the kernels that assert on their data. They read the real arguments.
#pragma once

#include "driver/kernel_models.hpp"

namespace sim {

using Model = Fault (*)(const KernelCall&);

// Null for a kernel with no model.
Model model_of(std::string_view mangled_name);

// After a kernel has run.
void distrust_outputs(const KernelCall& call);

std::string assertion_line(std::string_view where, std::int64_t thread, std::string_view condition);

}  // namespace sim

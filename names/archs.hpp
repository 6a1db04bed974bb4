// Which GPU code runs on which GPU.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace cudiag {

// `target` is sm_80, sm_90a, sm_100f or compute_90; `gpu` is 80 for sm_80.
bool runs_on(std::string_view target, int gpu);
bool any_runs_on(std::span<const std::string> targets, int gpu);

// Whether the GPU can run them only if the driver compiles their PTX.
bool needs_ptx_on(std::span<const std::string> targets, int gpu);

// Code with only `a` and `f` targets is picked by a test of the GPU, with other code to fall back on.
bool are_special(std::span<const std::string> targets);

int arch_number(std::string_view target);
inline bool is_ptx(std::string_view target) { return target.starts_with("compute_"); }
inline std::string arch_name(int gpu) { return "sm_" + std::to_string(gpu); }

// The cubins and then the PTX, in rising order.
std::vector<std::string> in_order(std::vector<std::string> targets);

// From a GPU's name, such as "NVIDIA A100-SXM4"; 0 if the model is not known.
int arch_of_model(std::string_view name);

}  // namespace cudiag

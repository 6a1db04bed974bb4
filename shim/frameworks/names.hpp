// Names that PyTorch, TensorFlow, XLA and NVBench use.
#pragma once

#include <array>

#include "base/text.hpp"

namespace cudiag::shim {

// The environment variables that bear on a CUDA failure.
constexpr auto framework_variable_prefixes = std::to_array<std::string_view>(
    {"PYTORCH_CUDA_", "PYTORCH_ALLOC_CONF=", "PYTORCH_NO_CUDA_MEMORY_CACHING=", "PYTORCH_NVML_BASED_CUDA_CHECK=",
     "TORCH_CUDA_", "TORCH_CUDNN_", "TORCH_NCCL_", "TF_FORCE_GPU_ALLOW_GROWTH=", "XLA_PYTHON_CLIENT_"});

// Its set_eval_frame(None) keeps torch.compile from the Python that this thread runs, and returns what to set
// afterwards.
constexpr const char* compiler_switch_module = "torch._C._dynamo.eval_frame";
constexpr const char* compiler_switch = "set_eval_frame";

// XLA and NVBench time kernels behind one that holds the stream until the host has queued them.
inline bool is_gate_kernel(std::string_view name) {
    return contains(name, "DelayKernel") || contains(name, "delay_kernel") || contains(name, "block_stream");
}

constexpr bool is_pytorchs_kernel(const char* mangled) {
    return std::string_view(mangled, std::find(mangled, mangled + 6, '\0')) == "_ZN2at";
}

}  // namespace cudiag::shim

#include "nccl/kernels.hpp"

namespace sim::nccl {
namespace {

struct Module {
    std::string target, prefix, parameter;
    std::vector<std::pair<Kind, std::string>> kernels;

    std::string mangled(const std::string& name) const {
        return "_Z" + std::to_string(prefix.size() + name.size()) + prefix + name + parameter;
    }

    std::string ptx() const {
        std::string text = ".version 6.0\n.target " + target + "\n";
        for (const auto& kernel : kernels) text += ".entry " + mangled(kernel.second) + "(.param .u64 work) { ret; }\n";
        return text;
    }
};

// A later kernel that fits is preferred.
std::vector<Module> modules() {
    const std::string symmetric = "ncclSymkDevKernel_", symmetric_parameter = "21ncclSymkDevWorkArgs4K";
    return {
        {"sm_30",
         "ncclDevKernel_",
         "24ncclDevKernelArgsStorageILm4096EE",
         {{Kind::all_reduce, "AllReduce_Sum_f32_RING_LL"},
          {Kind::reduce, "Reduce_Sum_f32_RING_LL"},
          {Kind::reduce_scatter, "ReduceScatter_Sum_f32_RING_LL"},
          {Kind::all_gather, "AllGather_RING_LL"},
          {Kind::broadcast, "Broadcast_RING_LL"},
          {Kind::send, "SendRecv"}}},
        {"sm_90",
         symmetric,
         symmetric_parameter,
         {{Kind::all_reduce, "AllReduce_AGxLL_R_sum_f32"}, {Kind::all_gather, "AllGather_LL"}}},
        {"sm_100a", symmetric, symmetric_parameter, {{Kind::reduce_scatter, "ReduceScatter_LDMC_sum_f8e4m3"}}},
    };
}

}  // namespace

// As NCCL's static runtime does, it tries to load a kernel's module when it is asked about the kernel.
bool Kernels::load() {
    for (const Module& module : modules()) {
        CUmodule loaded = nullptr;
        for (const auto& [kind, name] : module.kernels) {
            const CUresult status =
                loaded != nullptr ? CUDA_SUCCESS : DRIVER(cuModuleLoadData)(&loaded, module.ptx().c_str());
            if (status == CUDA_ERROR_NO_BINARY_FOR_GPU) continue;
            int local_bytes = 0;
            if (status != CUDA_SUCCESS ||
                DRIVER(cuModuleGetFunction)(&best_[kind], loaded, module.mangled(name).c_str()) != CUDA_SUCCESS ||
                DRIVER(cuFuncGetAttribute)(&local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, best_[kind]) !=
                    CUDA_SUCCESS)
                return false;
        }
    }
    return true;
}

// What has no kernel of its own is made of sends and receives.
bool Kernels::launch(const Task& first_task, CUstream stream, std::uint64_t argument) const {
    CUfunction kernel = best_.at(best_.contains(first_task.kind) ? first_task.kind : Kind::send);
    const CUlaunchConfig shape{1, 1, 1, 256, 1, 1, 0, stream};
    void* arguments = &argument;
    return DRIVER(cuLaunchKernelEx)(&shape, kernel, &arguments, nullptr) == CUDA_SUCCESS;
}

}  // namespace sim::nccl

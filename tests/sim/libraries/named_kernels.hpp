// A library's work is one launch, through the driver, of a kernel that takes the address of one of its tensors.
#pragma once

#include <map>
#include <mutex>

#include "driver_client.hpp"

namespace sim {

// As the runtime inside a library does at its first call.
inline bool enter_context() {
    CUcontext context = nullptr;
    if (driver_library() == nullptr || DRIVER(cuInit)(0) != CUDA_SUCCESS) return false;
    DRIVER(cuCtxGetCurrent)(&context);
    return context != nullptr || (DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS &&
                                  DRIVER(cuCtxSetCurrent)(context) == CUDA_SUCCESS);
}

inline bool launch_named_kernel(const std::string& name, CUstream stream, void* result) {
    static std::mutex lock;
    static auto& kernels = *new std::map<std::pair<CUcontext, std::string>, CUfunction>;
    CUcontext context = nullptr;
    DRIVER(cuCtxGetCurrent)(&context);
    std::unique_lock guard(lock);
    CUfunction& known = kernels[{context, name}];
    if (known == nullptr) {
        const std::string ptx = ".version 6.0\n.target sm_30\n.entry " + name + "(.param .u64 result) { ret; }";
        CUmodule module = nullptr;
        if (DRIVER(cuModuleLoadData)(&module, ptx.c_str()) == CUDA_SUCCESS)
            DRIVER(cuModuleGetFunction)(&known, module, name.c_str());
    }
    CUfunction kernel = known;
    guard.unlock();
    void* arguments = &result;
    return kernel != nullptr &&
           DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 128, 1, 1, 0, stream, &arguments, nullptr) == CUDA_SUCCESS;
}

}  // namespace sim

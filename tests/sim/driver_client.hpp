// How the simulated runtime and libraries reach the driver: by dlopen(), dlsym() and cuGetProcAddress(),
// as NVIDIA's do.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstring>

#include "default_stream.hpp"
#include "settings.hpp"

namespace sim {

inline void* driver_library() {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    return library;
}

// Stands for the calls that NVIDIA's libraries make into the driver through private tables.
template <typename Pointer>
Pointer private_driver_function(const char* name) {
    return reinterpret_cast<Pointer>(dlsym(driver_library(), name));
}

inline CUresult look_up(const char* name, void** result, int version, cuuint64_t flags) {
    using Resolver = CUresult (*)(const char*, void**, int, cuuint64_t, void*);
    static const auto resolver = [] {
        const char* symbol = CUDA_VERSION >= 12000 ? "cuGetProcAddress_v2" : "cuGetProcAddress";
        void* itself = nullptr;
        private_driver_function<Resolver>(symbol)("cuGetProcAddress", &itself, std::min(CUDA_VERSION, driver_version()),
                                                  0, nullptr);
        return reinterpret_cast<Resolver>(itself);
    }();
    return resolver(name, result, version, flags, nullptr);
}

inline int missing_from_driver() { return 36; }  // "call requires newer driver", which older headers lack

// cuda.h's defaults stay at the ABIs from before CUDA 13.
inline int default_abi() { return std::min({CUDA_VERSION, driver_version(), 12090}); }

inline void* driver_function(const char* name, int abi = default_abi(), bool is_per_thread = false) {
    const std::string base(name, std::strcspn(name, "_"));  // cuda.h may have added a suffix
    if (base.starts_with("cuLaunchKernel") && has_quirk("private-launches"))
        return private_driver_function<void*>(("sim" + base.substr(2) + "Privately").c_str());
    void* function = nullptr;
    look_up(base.c_str(), &function, abi,
            is_per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_LEGACY_STREAM);
    return function != nullptr ? function : reinterpret_cast<void*>(missing_from_driver);
}

// Both variants of a function, of which the caller's own entry point picks one.
class DriverFunction {
public:
    DriverFunction(const char* name, int abi)
        : legacy_(driver_function(name, abi)), per_thread_(driver_function(name, abi, true)) {}

    void* address() const { return legacy_ != per_thread_ && is_per_thread_call ? per_thread_ : legacy_; }

private:
    void* legacy_;
    void* per_thread_;
};

}  // namespace sim

// For a function whose ABI has changed, so that the default one may not be what cuda.h declares.
#define DRIVER_AT(abi, name)                                             \
    ([] {                                                                \
        static const sim::DriverFunction looked_up(#name, abi);          \
        return reinterpret_cast<decltype(&(name))>(looked_up.address()); \
    }())

#define DRIVER(name) DRIVER_AT(sim::default_abi(), name)

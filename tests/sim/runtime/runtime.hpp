// The simulated cudart: lazy start-up, the current device and the last error, over the driver.
#pragma once

#include <cuda_runtime_api.h>

#include "driver_client.hpp"
#include "private_calls.hpp"

namespace sim {

// Thrown inside the runtime; call() turns it into a status.
struct Failure {
    int status;
};

inline void check(int status) {
    if (status != 0) throw Failure{status};
}

enum class Needs { driver, context };

struct CallInfo {
    const char* function;
    Needs needs;
    const void* parameters = nullptr;
    const char* kernel = nullptr;
};

cudaError_t call(const CallInfo& info, void (*invoke)(void*), void* body);

template <typename Body>
cudaError_t call(const CallInfo& info, Body body) {
    return call(info, [](void* erased) { (*static_cast<Body*>(erased))(); }, &body);
}

// As the call in progress found it, if it needs a context.
const CurrentContext& current_context();

// The runtime rejects a bad one itself, so no driver call fails.
void check_ordinal(int device);

// The driver's function in the current context, for a host function or a cudaKernel_t; and the way back.
CUfunction function_for(const void* kernel);
const void* kernel_for(CUfunction function);

// Where these bytes of a device variable are.
void* address_in_symbol(const void* symbol, std::size_t offset, std::size_t size);

CUDA_MEMCPY3D for_driver(const cudaMemcpy3DParms& copy);

// For the runtime's types that are the driver's under another name.
template <typename To, typename From>
To* as(From* pointer) {
    return reinterpret_cast<To*>(pointer);
}

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

}  // namespace sim

#define WITH_DRIVER(...) return sim::call({__func__, sim::Needs::driver}, [&] __VA_ARGS__)
#define WITH_CONTEXT(...) return sim::call({__func__, sim::Needs::context}, [&] __VA_ARGS__)
#define FORWARD(name, ...) WITH_CONTEXT({ sim::check(DRIVER(name)(__VA_ARGS__)); })
#define FORWARD_AT(abi, name, ...) WITH_CONTEXT({ sim::check(DRIVER_AT(abi, name)(__VA_ARGS__)); })

// The name of a function's form that CUDA 12 added and CUDA 13 made the only one.
#if CUDART_VERSION >= 13000
#define NEWER_FORM(name) name
#else
#define NEWER_FORM(name) name##_v2
#endif

#include <mutex>
#include <utility>

#include "runtime/runtime.hpp"
#include "statuses.hpp"
#include "tool_slot.hpp"

namespace sim {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local CurrentContext current;

int installed_driver_version() {
    int version = 0;
    if (driver_library() != nullptr)
        private_driver_function<decltype(&cuDriverGetVersion)>("cuDriverGetVersion")(&version);
    return version;
}

std::atomic<bool> is_unloading;

int start_driver() {
    if (has_quirk("unloads-at-exit")) std::atexit([] { is_unloading = true; });
    if (installed_driver_version() / 1000 < CUDART_VERSION / 1000) return cudaErrorInsufficientDriver;
    return DRIVER(cuInit)(0);
}

void look_at_context() {
    static const auto ask = private_driver_function<decltype(&simCurrentContext)>("simCurrentContext");
    check(ask(&current));
}

// A reset leaves the primary context inactive until it is retained again.
void make_current(int device) {
    static std::array<std::atomic<CUcontext>, 64> retained;
    CUcontext context = retained.at(static_cast<std::size_t>(device));
    if (context != nullptr) {
        check(DRIVER(cuCtxSetCurrent)(context));
        look_at_context();
        if (current.id != 0) return;
    }
    check(DRIVER(cuDevicePrimaryCtxRetain)(&context, device));
    retained.at(static_cast<std::size_t>(device)) = context;
    check(DRIVER(cuCtxSetCurrent)(context));
    look_at_context();
}

void enter_context() {
    look_at_context();
    if (current.id == 0 && current.is_primary) make_current(current.device);
}

int current_device() {
    look_at_context();
    return current.device;
}

CUcontext primary_context(int device) {
    CUcontext context = nullptr;
    check_ordinal(device);
    check(DRIVER(cuDevicePrimaryCtxRetain)(&context, device));
    return context;
}

cudaError_t entry_point(const char* name, void** result, int version, unsigned long long flags, void* found) {
    WITH_DRIVER({
        if (flags == cudaEnableDefault && is_per_thread_call) flags = cudaEnablePerThreadDefaultStream;
        check(look_up(name, result, version, flags));
        if (found != nullptr) *static_cast<int*>(found) = *result != nullptr ? 0 : 1;
    });
}

}  // namespace

const CurrentContext& current_context() { return current; }

void check_ordinal(int device) {
    int count = 0;
    check(DRIVER(cuDeviceGetCount)(&count));
    if (device < 0 || device >= count) check(cudaErrorInvalidDevice);
}

cudaError_t call(const CallInfo& info, void (*invoke)(void*), void* body) {
    static const int start_status = start_driver();
    static ToolSlot* const slot =
        start_status == 0 ? private_driver_function<decltype(&simToolSlot)>("simToolSlot")() : nullptr;
    const auto tool = slot != nullptr ? slot->load() : nullptr;
    std::uint64_t correlation = 0;
    if (tool != nullptr) tool({info.function, info.parameters, info.kernel, nullptr, &correlation});
    int status = 0;
    try {
        check(is_unloading ? cudaErrorCudartUnloading : start_status);
        if (info.needs == Needs::context) enter_context();
        invoke(body);
    } catch (const Failure& failure) {
        status = failure.status;
        if (status != cudaErrorNotReady) last_error = static_cast<cudaError_t>(status);
    }
    if (tool != nullptr) tool({info.function, info.parameters, info.kernel, &status, &correlation});
    return static_cast<cudaError_t>(status);
}

}  // namespace sim

using namespace sim;

extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorName(cudaError_t status) { return describe_status(status).name; }
const char* cudaGetErrorString(cudaError_t status) { return describe_status(status).message; }

cudaError_t cudaDriverGetVersion(int* version) {
    *version = installed_driver_version();
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    WITH_DRIVER({ check(DRIVER(cuDeviceGetCount)(count)); });
}

cudaError_t cudaSetDevice(int device) {
    return call({__func__, Needs::driver, &device}, [&] {
        check_ordinal(device);
        make_current(device);
    });
}

cudaError_t cudaGetDevice(int* device) {
    WITH_DRIVER({ *device = current_device(); });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
    WITH_DRIVER({ check(DRIVER(cuDevicePrimaryCtxSetFlags)(current_device(), flags)); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
    WITH_DRIVER({
        int is_active = 0;
        check(DRIVER(cuDevicePrimaryCtxGetState)(current_device(), flags, &is_active));
        *flags |= cudaDeviceMapHost;
    });
}

cudaError_t cudaDeviceSetLimit(cudaLimit which, std::size_t value) {
    FORWARD(cuCtxSetLimit, static_cast<CUlimit>(which), value);
}
cudaError_t cudaDeviceGetLimit(std::size_t* value, cudaLimit which) {
    FORWARD(cuCtxGetLimit, value, static_cast<CUlimit>(which));
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int size, int device) {
    WITH_DRIVER({ check(DRIVER(cuDeviceGetPCIBusId)(id, size, device)); });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    FORWARD(cuCtxEnablePeerAccess, primary_context(peer), flags);
}
cudaError_t cudaDeviceDisablePeerAccess(int peer) { FORWARD(cuCtxDisablePeerAccess, primary_context(peer)); }

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr which, int device, int peer) {
    WITH_DRIVER(
        { check(DRIVER(cuDeviceGetP2PAttribute)(value, static_cast<CUdevice_P2PAttribute>(which), device, peer)); });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
    WITH_DRIVER({
        check_ordinal(device);
        check_ordinal(peer);
        check(DRIVER(cuDeviceCanAccessPeer)(can, device, peer));
    });
}

cudaError_t cudaDeviceSynchronize() { FORWARD(cuCtxSynchronize); }

cudaError_t cudaDeviceReset() {
    WITH_DRIVER({ check(DRIVER(cuDevicePrimaryCtxReset)(current_device())); });
}

#if CUDART_VERSION < 13000
cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
cudaError_t cudaThreadExit() { return cudaDeviceReset(); }
#endif

#if CUDART_VERSION >= 12000
cudaError_t cudaInitDevice(int device, unsigned, unsigned) {
    WITH_DRIVER({ primary_context(device); });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** result, unsigned version,
                                             unsigned long long flags, cudaDriverEntryPointQueryResult* found) {
    return entry_point(name, result, static_cast<int>(version), flags, found);
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** result, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* found) {
    return entry_point(name, result, CUDART_VERSION, flags, found);
}
#else
cudaError_t cudaGetDriverEntryPoint(const char* name, void** result, unsigned long long flags) {
    return entry_point(name, result, CUDART_VERSION, flags, nullptr);
}
#endif
}

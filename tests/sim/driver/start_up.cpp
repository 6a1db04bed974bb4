// Initialisation, look-ups and the error log.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "driver/backdoor_models.hpp"
#include "driver/core_dumps.hpp"
#include "driver/entry_points.hpp"
#include "driver/machine.hpp"
#include "statuses.hpp"
#include "tool_slot.hpp"

namespace sim {
namespace {

std::atomic<CUlogsCallback> log_callback;
std::atomic<void*> log_callback_data;

// An entry that names no GPU hides itself and all after it.
std::vector<Gpu> visible_gpus() {
    std::vector<Gpu> installed = installed_gpus();
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
    if (list == nullptr) return installed;
    std::vector<Gpu> visible;
    for (const std::string& entry : split(list, ',')) {
        char* end = nullptr;
        const long number = std::strtol(entry.c_str(), &end, 10);
        const auto named = [&](const Gpu& gpu) {
            return entry.starts_with("GPU-") ? gpu.uuid_text().starts_with(entry)
                                             : end != entry.c_str() && number == gpu.index;
        };
        if (std::ranges::count_if(installed, named) != 1) break;
        require(std::ranges::none_of(visible, named), CUDA_ERROR_INVALID_DEVICE);
        visible.push_back(*std::ranges::find_if(installed, named));
    }
    return visible;
}

void start_kernel_driver() {
    while (driver_is("hanging")) pause();
    if (driver_is("crashing")) std::raise(SIGSEGV);
    require(!driver_is("mismatched"), CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
    require(!driver_is("unfit-compat"), CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
    require(!driver_is("no-fabric"), CUDA_ERROR_SYSTEM_NOT_READY);
    require(!driver_is("no-uvm") && !driver_is("lost-gpu"), CUDA_ERROR_UNKNOWN);
}

void initialise(Machine& state) {
    state.initialised_by = getpid();
    read_dump_settings();
    try {
        start_kernel_driver();
        for (const Gpu& gpu : visible_gpus()) {
            Device& device = state.devices.emplace_back(Device{gpu, static_cast<int>(state.devices.size())});
            device.primary = &new_context(device);
        }
        state.start_status = state.devices.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
    } catch (const Error& error) {
        state.start_status = error.status;
    }
}

}  // namespace

Machine& machine() {
    // NOLINTNEXTLINE(misc-static-initialization-cycle): the handlers run only at a later fork
    static Machine& state = *[] {
        // A program's ThreadSanitizer sees allocations and locks in this library, and not the guard of a static.
        alignas(Machine) static std::array<std::byte, sizeof(Machine)> storage;
        auto* made = new (storage.data()) Machine;
        const std::lock_guard published(made->lock);
        pthread_atfork([] { machine().lock.lock(); }, [] { machine().lock.unlock(); },
                       [] {
                           // A child cannot use what its parent has initialised.
                           if (machine().initialised_by != 0) machine().start_status = CUDA_ERROR_NOT_INITIALIZED;
                           machine().lock.unlock();
                       });
        return made;
    }();
    return state;
}

void not_modelled(const char* what) {
    std::fprintf(stderr, "simulator: %s is not modelled\n", what);
    throw Error{CUDA_ERROR_NOT_SUPPORTED};
}

void log_failure(const char* function, const Error& error) {
    const CUlogsCallback callback = log_callback;
    if (callback == nullptr || error.status == CUDA_ERROR_NOT_READY) return;
    const std::string result =
        "Returning " + std::to_string(error.status) + " (" + describe_status(error.status).name + ") from " + function;
    for (std::string line : {error.reason, result}) {
        if (!line.empty()) callback(log_callback_data, CU_LOG_LEVEL_ERROR, line.data(), line.size());
    }
}

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuInit(unsigned) {
    start_numbers();  // not when the driver loads: NVIDIA's libraries load it before PyTorch's own are there
    Machine& state = machine();
    const std::lock_guard guard(state.lock);
    if (state.initialised_by == 0) initialise(state);
    if (state.start_status != CUDA_SUCCESS) log_failure("cuInit", {state.start_status});
    return state.start_status;
}

CUresult cuDriverGetVersion(int* version) {
    *version = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult status, const char** text) {
    *text = describe_status(status).name;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult status, const char** text) {
    *text = describe_status(status).message;
    return CUDA_SUCCESS;
}

CUresult cuLogsRegisterCallback(CUlogsCallback callback, void* data, CUlogsCallbackHandle*) {
    log_callback_data = data;
    log_callback = callback;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char* name, void** result, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* found) {
    if (name == nullptr || result == nullptr || version > driver_version()) return CUDA_ERROR_INVALID_VALUE;
    const bool wants_per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    *result = nullptr;
    auto miss = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const EntryPoint& entry :
         std::ranges::equal_range(entry_points(), std::string_view(name), {}, &EntryPoint::name)) {
        if (entry.since <= version) *result = wants_per_thread ? entry.per_thread : entry.legacy;
        if (entry.since <= driver_version()) miss = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (found != nullptr) *found = *result != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : miss;
    return CUDA_SUCCESS;
}

#undef cuGetProcAddress
CUresult cuGetProcAddress(const char* name, void** result, int version, cuuint64_t flags) {
    return cuGetProcAddress_v2(name, result, version, flags, nullptr);
}

ToolSlot* simToolSlot() {
    static ToolSlot slot;
    return &slot;
}
}

#include "failures/cupti.hpp"

#include <cupti_callbacks.h>

#include <climits>
#include <cstdlib>

#include "base/format.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "driver/api.hpp"
#include "driver/kernels.hpp"
#include "failures/failures.hpp"
#include "failures/sequel.hpp"
#include "loader/loader.hpp"
#include "process/opening.hpp"

namespace cudiag::shim {
namespace {

std::atomic<bool> was_started;
thread_local const Function* awaited;

// CUPTI hands over a struct of the arguments. In these, each one starts a word of its own.
std::size_t parameter_bytes(std::string_view function) {
    if (function == "cudaSetDevice") return sizeof(int);
    if (function == "cudaGetDeviceProperties") return sizeof(void*) + sizeof(int);
    if (function == "cudaMalloc" || function == "cudaMallocAsync") return sizeof(void*) + sizeof(std::size_t);
    return 0;
}

void on_runtime_exit(const CUpti_CallbackData& data) {
    // Names may carry the version that introduced them: cudaMalloc_v3020.
    const std::string_view reported = data.functionName;
    const Function* function = find_function({reported.data(), std::min(reported.find('_', 2), reported.size())});
    if (function == nullptr || !function->returns_status || data.functionReturnValue == nullptr) return;

    FailedCall call{
        Library::runtime, function->name(), *static_cast<const int*>(data.functionReturnValue), nullptr, {}, {}};
    std::array<Word, 2> arguments{};
    if (const std::size_t size =
            call.status != 0 && data.functionParams != nullptr ? parameter_bytes(function->family()) : 0) {
        std::memcpy(arguments.data(), data.functionParams, size);
        call.arguments = arguments;
    }
    if (call.status != 0 && contains(function->family(), "Launch") && contains(function->family(), "Kernel") &&
        open_record() != nullptr) {
        call.facts.is_launch = true;
        attribute_to_kernel(call.facts, kernel_named(data.symbolName));
    }
    if (record_enclosing_call(call, *data.correlationData) && !is_check(call.function)) awaited = function;
    if (call.status == 0 && function == awaited && !note_success(call.function, {})) awaited = nullptr;
}

void CUPTIAPI on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId, const void* details) {
    if (domain != CUPTI_CB_DOMAIN_RUNTIME_API) return;
    const KeepErrno keep_errno;
    const auto& data = *static_cast<const CUpti_CallbackData*>(details);
    if (data.callbackSite == CUPTI_API_ENTER) {
        *data.correlationData = failures_on_this_thread();
    } else {
        on_runtime_exit(data);
    }
}

// A copy that the process has loaded comes first: a second one would compete with it.
void* open_cupti(const Loader& loader, int major) {
    constexpr int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    std::array<char, 32> file{};
    for (const char* loaded : {"libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8"}) {
        if (void* library = loader.open(loaded, flags | RTLD_NOLOAD)) return library;
    }
    format_into(file, FMT_COMPILE("libcupti.so.{}{}"), major, major == 11 ? ".8" : "");
    if (void* library = loader.open(file.data(), flags)) return library;
    for (const char* toolkit : {static_cast<const char*>(std::getenv("CUDA_HOME")), "/usr/local/cuda"}) {
        for (const char* folder : {"extras/CUPTI/lib64", "lib64"}) {
            std::array<char, PATH_MAX> path{};
            if (toolkit == nullptr) break;
            format_into(path, FMT_COMPILE("{}/{}/{}"), toolkit, folder, file.data());
            if (void* library = loader.open(path.data(), flags)) return library;
        }
    }
    return nullptr;
}

}  // namespace

void start_cupti() {
    if (!settings().use_cupti || was_started.exchange(true)) return;
    // The runtime asks for the driver functions of its own release, which tells its major version.
    const int api = newest_api_requested() != 0 ? newest_api_requested() : load(the_record().header.driver_version);
    const Loader loader;
    void* library = open_cupti(loader, api / 1000);
    decltype(&cuptiSubscribe) subscribe = nullptr;
    decltype(&cuptiEnableDomain) enable_domain = nullptr;
    if (library != nullptr) {
        loader.bind(subscribe, library, "cuptiSubscribe");
        loader.bind(enable_domain, library, "cuptiEnableDomain");
    }
    if (subscribe == nullptr || enable_domain == nullptr) {
        say(FMT_COMPILE("CUPTI for CUDA {} was not found; going on without it"), api / 1000);
        return;
    }
    CUpti_SubscriberHandle subscriber = nullptr;
    CUptiResult result = subscribe(&subscriber, on_callback, nullptr);
    if (result == CUPTI_SUCCESS) result = enable_domain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        say(FMT_COMPILE("CUPTI is in use by a profiler or debugger; going on without it"));
    } else if (result != CUPTI_SUCCESS) {
        say(FMT_COMPILE("CUPTI failed to start (error {}); going on without it"), static_cast<int>(result));
    }
}

}  // namespace cudiag::shim

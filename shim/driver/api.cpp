#include "driver/api.hpp"

#include <climits>
#include <mutex>

#include "base/text.hpp"
#include "loader/loader.hpp"
#include "loader/targets.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

DriverApi api;
bool is_loaded;
SpinLock lock;

std::array<char, PATH_MAX> driver_path;
int driver_version, newest_requested;
bool has_identity;

bool find_functions(DriverApi& found) {
    const Loader loader;
    void* driver = loader.open("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (driver == nullptr) return false;
    bool complete = true;
    const auto require = [&](auto& pointer, const char* name) {
        loader.bind(pointer, driver, name);
        complete = complete && pointer != nullptr;
    };
    const auto allow_absence = [&](auto& pointer, const char* name) {
        loader.bind(pointer, driver, name);
        if (pointer == nullptr) pointer = [](auto...) -> int { return CUDA_ERROR_NOT_SUPPORTED; };
    };
    require(found.context, "cuCtxGetCurrent");
    require(found.context_device, "cuCtxGetDevice");
    require(found.query_stream, "cuStreamQuery");
    require(found.synchronize_stream, "cuStreamSynchronize");
    require(found.is_capturing, "cuStreamIsCapturing");
    require(found.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
    require(found.copy_to_host, "cuMemcpyDtoHAsync_v2");
    require(found.memory_info, "cuMemGetInfo_v2");
    require(found.device_count, "cuDeviceGetCount");
    require(found.device, "cuDeviceGet");
    require(found.device_name, "cuDeviceGetName");
    require(found.device_attribute, "cuDeviceGetAttribute");
    require(found.device_uuid, "cuDeviceGetUuid");
    require(found.register_host, "cuMemHostRegister_v2");
    require(found.device_address_of_host, "cuMemHostGetDevicePointer_v2");
    loader.bind(found.capture_info, driver, "cuStreamGetCaptureInfo_v2");
    loader.bind(found.write_value, driver, "cuStreamWriteValue32_v2");  // the first version is off by default
    loader.bind(found.function_name, driver, "cuFuncGetName");
    loader.bind(found.kernel_name, driver, "cuKernelGetName");
    loader.bind(found.function_attribute, driver, "cuFuncGetAttribute");
    loader.bind(found.kernel_attribute, driver, "cuKernelGetAttribute");
    loader.bind(found.register_log_callback, driver, "cuLogsRegisterCallback");
    allow_absence(found.push_context, "cuCtxPushCurrent_v2");
    allow_absence(found.pop_context, "cuCtxPopCurrent_v2");
    allow_absence(found.primary_state, "cuDevicePrimaryCtxGetState");
    allow_absence(found.retain_primary, "cuDevicePrimaryCtxRetain");
    allow_absence(found.release_primary, "cuDevicePrimaryCtxRelease_v2");
    allow_absence(found.address_range, "cuMemGetAddressRange_v2");
    allow_absence(found.pointer_attribute, "cuPointerGetAttribute");
    allow_absence(found.graph_nodes, "cuGraphGetNodes");
    allow_absence(found.node_type, "cuGraphNodeGetType");
    allow_absence(found.child_graph, "cuGraphChildGraphNodeGetGraph");
    allow_absence(found.recorded_event, "cuGraphEventRecordNodeGetEvent");
    allow_absence(found.allocation_node, "cuGraphMemAllocNodeGetParams");
    loader.bind(found.kernel_node, driver, "cuGraphKernelNodeGetParams_v2");
    // The first version fills in the beginning of the same structure.
    if (found.kernel_node == nullptr) allow_absence(found.kernel_node, "cuGraphKernelNodeGetParams");
    if (found.context != nullptr) note_driver_address(reinterpret_cast<void*>(found.context));
    loader.close(driver);
    return complete;
}

[[gnu::noinline]] const DriverApi* load_driver_api() {
    DriverApi found{};
    if (!find_functions(found)) return nullptr;
    const std::lock_guard guard(lock);
    if (!is_loaded) api = found;
    store(is_loaded, true);
    return &api;
}

}  // namespace

const DriverApi* driver_api() { return load(is_loaded) ? &api : load_driver_api(); }

Word current_context() {
    Word context = 0;
    const DriverApi* driver = driver_api();
    return driver != nullptr && driver->context(&context) == 0 ? context : 0;
}

std::int8_t current_device() {
    int device = -1;
    const DriverApi* driver = driver_api();
    return static_cast<std::int8_t>(driver != nullptr && driver->context_device(&device) == 0 ? device : -1);
}

void note_driver_address(const void* function) {
    if (load(has_identity)) return;
    const auto get_version = reinterpret_cast<int (*)(int*)>(function_beside(function, "cuDriverGetVersion"));
    if (get_version == nullptr) return;  // another interposer, not the driver
    int version = 0;
    get_version(&version);  // needs no cuInit()
    const char* path = file_containing(function);
    const std::lock_guard guard(lock);
    if (has_identity) return;
    driver_version = version;
    keep_text(driver_path, path);
    store(has_identity, true);
}

void record_driver_identity() {
    driver_api();
    if (!load(has_identity)) return;
    record::Header& header = the_record().header;
    store(header.driver_version, driver_version);
    store(header.driver_path, failure_arena().text(driver_path.data()));
}

int newest_api_requested() { return load(newest_requested); }
void note_api_requested(int version) { raise_to(newest_requested, version); }

void forget_driver_api() {
    if (load(is_loaded) && *file_containing(reinterpret_cast<void*>(api.context)) == '\0') store(is_loaded, false);
}

}  // namespace cudiag::shim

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
    const auto or_null = [&](auto& pointer, const char* name) { loader.bind(pointer, driver, name); };
    const auto required = [&](auto& pointer, const char* name) {
        or_null(pointer, name);
        complete = complete && pointer != nullptr;
    };
    const auto or_stand_in = [&](auto& pointer, const char* name) {
        or_null(pointer, name);
        if (pointer == nullptr) pointer = [](auto...) -> int { return CUDA_ERROR_NOT_SUPPORTED; };
    };
#define CUDIAG_FIND(need, member, name, ...) need(found.member, #name);
    CUDIAG_DRIVER_FUNCTIONS(CUDIAG_FIND)
    // The first version fills in the beginning of the same structure.
    if (found.kernel_node == nullptr) or_stand_in(found.kernel_node, "cuGraphKernelNodeGetParams");
    if (found.context != nullptr) note_driver_address(reinterpret_cast<void*>(found.context));
    loader.close(driver);
    return complete;
}

[[gnu::cold, gnu::noinline]] const DriverApi* load_driver_api() {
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

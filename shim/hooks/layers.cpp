#include "hooks/layers.hpp"

#include <algorithm>

#include "gpu/driver_api.hpp"
#include "gpu/failures.hpp"
#include "hooks/dynamic_object.hpp"
#include "hooks/loader.hpp"
#include "record/writer.hpp"
#include "streams/waiting.hpp"

namespace cudiag::shim {
namespace {

constexpr std::array<const char*, 5> telling_functions{"cuMemAlloc_v2", "cuLaunchKernel", "cuGetProcAddress_v2",
                                                       "cuGetProcAddress", "cudaLaunchKernel"};

bool is_layer(std::string_view path) {
    path.remove_prefix(path.rfind('/') + 1);
    return !path.empty() && !path.starts_with("libcuda.so") && !path.starts_with("libcudart");
}

}  // namespace

const char* layer_ahead() {
    // No lock is needed: these objects were loaded at start and never leave.
    for (const link_map* object = _r_debug.r_map; object != nullptr && object->l_ld != _DYNAMIC;
         object = object->l_next) {
        const DynamicObject symbols(object->l_addr, object->l_ld);
        const auto is_defined = [&](const char* name) { return symbols.find(name, nullptr) != nullptr; };
        if (is_layer(object->l_name) && std::ranges::any_of(telling_functions, is_defined)) return object->l_name;
    }
    return nullptr;
}

const char* layer_beneath() {
    const Loader loader;
    const void* allocate = loader.symbol(RTLD_NEXT, "cuMemAlloc_v2");
    const char* file = allocate != nullptr ? file_containing(allocate) : "";
    return is_layer(file) ? file : nullptr;
}

void look_past_layer_ahead() {
    const char* layer = layer_ahead();
    const DriverApi* driver = layer != nullptr ? driver_api() : nullptr;
    int count = 0;
    if (driver == nullptr || driver->device_count(&count) == status::not_initialised) return;
    record::Record* record = open_record();
    if (record == nullptr || load(record->header.has_fault) != 0) return;
    const int status = current_context() != 0 ? poll_stream(Call::legacy_stream) : 0;
    if (is_sticky(status)) {
        const FailedCall query{
            .library = Library::driver, .function = "cudiag's query at exit", .status = status, .is_shims_own = true};
        record_enclosing_call(query, failures_on_this_thread());
    } else if (load(record->header.failure_count) == 0) {
        say("%s is preloaded ahead of cudiag, and may have hidden a CUDA failure from it; "
            "put libcudiag.so first in LD_PRELOAD, as `cudiag run` does",
            layer);
    }
}

}  // namespace cudiag::shim

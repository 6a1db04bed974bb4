#include "loader/other_preloads.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "loader/dynamic_object.hpp"
#include "loader/loader.hpp"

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

}  // namespace cudiag::shim

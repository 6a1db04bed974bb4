#include "loader/targets.hpp"
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include "loader/dynamic_object.hpp"
#include "loader/loader.hpp"

namespace cudiag::shim {
namespace {

// Calls `visit(object, holds_address)` for each loaded object but the shim, until it returns true.
template <typename Visit>
void for_each_object(const void* address, Visit visit) {
    for_each_loaded([&](const dl_phdr_info& object) {
        const ElfW(Dyn)* dynamic = nullptr;
        bool holds_address = false;
        for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
            const Word begin = object.dlpi_addr + segment.p_vaddr;
            if (segment.p_type == PT_DYNAMIC) dynamic = reinterpret_cast<const ElfW(Dyn)*>(begin);
            if (segment.p_type == PT_LOAD && word_of(address) - begin < segment.p_memsz) holds_address = true;
        }
        return dynamic != _DYNAMIC && visit(DynamicObject(object.dlpi_addr, dynamic), holds_address);
    });
}

std::optional<DynamicObject> object_holding(const void* address) {
    std::optional<DynamicObject> found;
    for_each_object(address, [&](const DynamicObject& object, bool holds_address) {
        if (holds_address) found = object;
        return holds_address;
    });
    return found;
}

constexpr std::array<const char*, 5> telling_functions{"cuMemAlloc_v2", "cuLaunchKernel", "cuGetProcAddress_v2",
                                                       "cuGetProcAddress", "cudaLaunchKernel"};

bool is_layer(std::string_view path) {
    path.remove_prefix(path.rfind('/') + 1);
    return !path.empty() && !path.starts_with("libcuda.so") && !path.starts_with("libcudart");
}

}  // namespace

void* global_target(const char* name, const char* version) {
    const Loader loader;
    void* first = loader.symbol(RTLD_NEXT, name);
    if (first == nullptr || version == nullptr) return first;
    // dlvsym() alone would skip another interposer, whose definitions have no version.
    const auto object = object_holding(first);
    if (object && object->find(name, version) != nullptr) return first;
    return loader.symbol(RTLD_NEXT, name, version);
}

void* local_target(const char* name, const char* version, const void* caller) {
    const auto calling_object = object_holding(caller);
    void* target = nullptr;
    for_each_object(nullptr, [&](const DynamicObject& object, bool) {
        void* found = object.find(name, version);
        if (found == nullptr) return false;
        const bool linked = calling_object && calling_object->needs(object);
        if (linked || target == nullptr) target = found;
        return linked;
    });
    return target;
}

void* function_beside(const void* sibling, const char* name) {
    const auto object = object_holding(sibling);
    return object ? object->find(name, nullptr) : nullptr;
}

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

#include "loader/targets.hpp"

#include <cstring>
#include <optional>
#include <span>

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

}  // namespace cudiag::shim

#include "analyzers/kernel/pointers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cudiag/signature.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::string place_or_unknown(const std::optional<Frame>& place) { return place_of(Site{.user = place}); }

}  // namespace

std::uint64_t bytes_ahead(const PointerArgument& pointer) {
    return pointer.allocation ? pointer.allocation->address + pointer.allocation->size - pointer.address : 0;
}

std::uint64_t element_size(const PointerArgument& pointer) {
    static const std::map<std::string, std::uint64_t> sizes{
        {"__half", 2}, {"__nv_bfloat16", 2}, {"c10::Half", 2}, {"c10::BFloat16", 2}, {"__half2", 4}, {"float2", 8},
        {"int2", 8},   {"float4", 16},       {"int4", 16},     {"uint4", 16},        {"double2", 16}};
    if (pointer.element_bytes != 0 || std::ranges::count(pointer.type, '*') != 1) return pointer.element_bytes;
    const std::string type = pointer.type.substr(0, std::min(pointer.type.find('*'), pointer.type.find(" const")));
    if (const ScalarType* scalar = scalar_type(type)) return scalar->size;
    return sizes.contains(type) ? sizes.at(type) : 0;
}

std::uint64_t elements_ahead(const PointerArgument& pointer) {
    const std::uint64_t size = element_size(pointer);
    return size != 0 ? bytes_ahead(pointer) / size : 0;
}

Draft& name_pointer(Draft& draft, const PointerArgument& pointer) {
    draft.fact("argument", pointer.name).fact("address", fmt::format("{:#x}", pointer.address));
    draft.set("pointer", pointer.type.empty() ? pointer.name : fmt::format("{} ({})", pointer.name, pointer.type));
    if (!pointer.variable.empty()) draft.fact("variable", pointer.variable);
    if (!pointer.allocation) return draft;
    const Allocation& allocation = *pointer.allocation;
    draft.fact("allocated_at", place_or_unknown(allocation.made_at)).fact("allocation_bytes", allocation.size);
    draft.set("size", byte_size(allocation.size)).set("owner", allocation.device);
    if (allocation.is_freed) draft.fact("freed_at", place_or_unknown(allocation.freed_at));
    return draft;
}

}  // namespace cudiag

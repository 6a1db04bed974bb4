// Keeps the bytes of a launch's parameters, or the sizes of the matrix product that it is for.
#pragma once

#include <span>

#include "calls/call.hpp"
#include "record/arena.hpp"

namespace cudiag::shim {

struct ParameterSizes {
    std::array<record::ParameterSize, 64> items{};
    std::size_t count = 0;
    bool is_counted = false;

    std::span<record::ParameterSize> all() { return std::span(items).first(count); }
    bool is_known() {
        return is_counted && std::ranges::none_of(all(), [](record::ParameterSize one) { return one.size == 0; });
    }
};

// A mangled name gives the sizes of pointers and plain numbers only.
ParameterSizes sizes_by_name(const char* name);

// Decides how much of each is kept. 0 if they are not counted, or there is no room.
Ref record_sizes(ParameterSizes& sizes);

// Returns the part of `bytes` that it filled.
std::span<char> pack_parameters(Ref sizes, void* const* arguments, record::ParameterBytes& bytes);

void keep_parameters(const record::Launch& launch, Word number, Ref sizes, void* const* arguments);
void keep_product(const record::Launch& launch, Word number, const Call& product);

}  // namespace cudiag::shim

// The part of the record that holds what the latest launches were given, byte for byte.
#pragma once

#include <array>

#include "cudiag/record_site.hpp"

namespace cudiag::record {

// One parameter of a kernel. The bytes that are kept of each follow one another, with no padding.
struct ParameterSize {
    std::uint16_t size;  // 0 if not known
    std::uint16_t kept;
};

using ParameterBytes = std::array<char, 360>;

// What a descriptor of cuBLASLt was last set to. `batches` is 0 if it is not known.
struct MatrixLayout {
    std::uint64_t rows, columns;
    std::int64_t leading, stride;
    std::int32_t type, order, batches;
    std::int32_t holds_pointers;  // to the matrices of its batch
};

// A matrix product, which stands for the parameters of the kernels that cuBLAS launches for it.
struct ProductCall {
    std::array<std::uint64_t, 24> arguments;  // the integer and pointer words
    std::array<MatrixLayout, 3> layouts;      // of cuBLASLt's A, B and D
};
static_assert(sizeof(ProductCall) <= sizeof(ParameterBytes));

struct Parameters {
    static constexpr std::uint64_t being_written = ~std::uint64_t{0};

    std::uint64_t launch;  // its number
    std::uint64_t nth;     // of this kernel's launches with this stack and thread, from 1; 0 if not counted
    Ref sizes;             // ParameterSizes; none if the kernel's parameters are not known
    Ref product;           // the name of the function, if `bytes` is a ProductCall
    ParameterBytes bytes;
};

}  // namespace cudiag::record

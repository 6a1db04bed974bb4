// The ways in which PyTorch's kernels are handed the tensors that they check.
#pragma once

#include "arguments/values.hpp"

namespace cudiag::shim {

// The arguments of a launch whose signature has been checked.
struct Arguments {
    void* const* list;
    ValueType type;
    std::uint16_t wide_parameters;
    std::uint32_t blocks;

    template <typename T>
    T field(std::size_t index, std::size_t offset = 0) const {
        return read_as<T>(static_cast<const std::byte*>(list[index]) + offset);
    }
    bool is_wide(std::size_t index) const { return (wide_parameters >> index & 1) != 0; }
    Word pointer(std::size_t index) const { return field<Word>(index); }
    std::int64_t number(std::size_t index) const {
        return is_wide(index) ? field<std::int64_t>(index) : field<std::int32_t>(index);
    }
};

// Where the type of the checked values is named, if not in a parameter.
constexpr std::uint8_t always_int64 = 0xf0, in_gather_class = 0xf1, in_fill_class = 0xf2, in_lambda = 0xf3;

struct Layout {
    std::string_view name, operation;  // parts of the mangled name
    std::string_view parameters;       // a letter for each: pointer, bool, number, struct, or ? for any
    std::uint8_t typed_by;
    void (*read)(const Arguments&, CheckedTensors&);
};

std::span<const Layout> kernel_layouts();

}  // namespace cudiag::shim

// One function for each way in which a PyTorch kernel is handed the tensor that it checks.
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

using Reader = void (*)(const Arguments&, CheckedTensors&);

Values dense_values(const Arguments& arguments, Word address, std::int64_t count, std::int64_t limit);
Values values_in_tensor_info(const Arguments& arguments, std::size_t parameter, std::int64_t limit);
void read_gather_closure(const Arguments& arguments, std::size_t operands, CheckedTensors& found);

void read_one_label(const Arguments& arguments, CheckedTensors& found);
void read_label_batch(const Arguments& arguments, CheckedTensors& found);
void read_unreduced_labels(const Arguments& arguments, CheckedTensors& found);
void read_label_map(const Arguments& arguments, CheckedTensors& found);
void read_unreduced_label_map(const Arguments& arguments, CheckedTensors& found);
void read_gathered_rows(const Arguments& arguments, CheckedTensors& found);
void read_scattered_rows(const Arguments& arguments, CheckedTensors& found);
void read_indexing(const Arguments& arguments, CheckedTensors& found);
void read_dense_probabilities(const Arguments& arguments, CheckedTensors& found);
void read_strided_probabilities(const Arguments& arguments, CheckedTensors& found);
void read_weights(const Arguments& arguments, CheckedTensors& found);
void read_message(const Arguments& arguments, CheckedTensors& found);

template <std::size_t Limit>
void read_tensor_info(const Arguments& arguments, CheckedTensors& found) {
    found.add(values_in_tensor_info(arguments, 2, arguments.number(Limit)));
}

template <std::size_t Limit>
void read_bag(const Arguments& arguments, CheckedTensors& found) {
    found.add(dense_values(arguments, arguments.pointer(0), arguments.number(5), arguments.number(Limit)));
}

template <std::size_t Operands>
void read_gather(const Arguments& arguments, CheckedTensors& found) {
    read_gather_closure(arguments, Operands, found);
}

}  // namespace cudiag::shim

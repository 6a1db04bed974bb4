#include "frameworks/pytorch_arguments.hpp"

#include <algorithm>
#include <limits>

namespace cudiag::shim {
namespace {

constexpr std::size_t most_dims = 25;

// The lambda that an elementwise kernel takes after its element count. It begins with an OffsetCalculator:
// the number of dimensions, a divider for each, and each operand's stride in bytes. The mangled name does not
// describe a lambda's members, so the calculator must prove itself by agreeing with the count.
class Closure {
public:
    Closure(const Arguments& arguments, std::size_t operands) : arguments_(arguments), operands_(operands) {}

    bool is_sound() const {
        if (dims() > most_dims) return false;
        Word count = 1;
        for (std::size_t dim = 0; dim < dims(); ++dim) count *= size(dim);
        return count == static_cast<Word>(arguments_.number(0));
    }

    // The 64-bit words that follow the calculator.
    Word member(std::size_t index) const {
        const std::size_t end = strides_begin + most_dims * operands_ * sizeof(std::uint32_t);
        return arguments_.field<Word>(1, (end + 7) / 8 * 8 + index * sizeof(Word));
    }

    Values operand(std::size_t index, Word address, Word limit) const {
        Values values{.address = address, .type = arguments_.type, .limit = static_cast<std::int64_t>(limit)};
        for (std::size_t dim = 0; dim < dims(); ++dim)
            values.add_axis(size(dim), number(strides_begin + (dim * operands_ + index) * sizeof(std::uint32_t)));
        return values;
    }

private:
    static constexpr std::size_t divider_bytes = 12;
    static constexpr std::size_t strides_begin = sizeof(int) + most_dims * divider_bytes;

    std::uint32_t number(std::size_t offset) const { return arguments_.field<std::uint32_t>(1, offset); }
    std::size_t dims() const { return number(0); }
    Word size(std::size_t dim) const { return number(sizeof(int) + dim * divider_bytes); }

    const Arguments& arguments_;
    std::size_t operands_;
};

Values dense_values(const Arguments& arguments, Word address, std::int64_t count, std::int64_t limit) {
    Values values{.address = address, .type = arguments.type, .limit = limit};
    values.add_axis(static_cast<Word>(std::max<std::int64_t>(count, 0)), width_of(arguments.type));
    return values;
}

Values labels(const Arguments& arguments, std::size_t parameter, std::int64_t count, std::size_t limit,
              std::size_t ignored) {
    Values values = dense_values(arguments, arguments.pointer(parameter), count, arguments.number(limit));
    values.has_ignored = true;
    values.ignored = arguments.number(ignored);
    return values;
}

// A TensorInfo is a pointer, the sizes, the strides in elements, and the number of dimensions.
Values values_in_tensor_info(const Arguments& arguments, std::size_t parameter, std::int64_t limit) {
    const auto number = [&](std::size_t index) -> Word {
        if (arguments.is_wide(parameter)) return arguments.field<Word>(parameter, sizeof(Word) + index * sizeof(Word));
        return arguments.field<std::uint32_t>(parameter, sizeof(Word) + index * sizeof(std::uint32_t));
    };
    const auto dims = static_cast<std::uint32_t>(number(2 * most_dims));
    if (dims > most_dims) return {};
    Values values{.address = arguments.pointer(parameter), .type = arguments.type, .limit = limit};
    for (std::size_t dim = dims; dim-- > 0;)
        values.add_axis(number(dim), number(most_dims + dim) * width_of(arguments.type));
    return values;
}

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
    const Closure closure(arguments, Operands);
    if (closure.is_sound()) found.add(closure.operand(Operands - 1, closure.member(0), closure.member(1)));
}

void read_one_label(const Arguments& arguments, CheckedTensors& found) { found.add(labels(arguments, 3, 1, 6, 7)); }

void read_label_batch(const Arguments& arguments, CheckedTensors& found) {
    found.add(labels(arguments, 3, arguments.number(6), 8, 9));
}

void read_unreduced_labels(const Arguments& arguments, CheckedTensors& found) {
    found.add(labels(arguments, 2, arguments.number(0), 5, 6));
}

void read_label_map(const Arguments& arguments, CheckedTensors& found) {
    const std::int64_t samples = arguments.blocks / std::max<std::int64_t>(arguments.number(7), 1);
    found.add(labels(arguments, 3, samples * arguments.number(6), 5, 8));
}

// An accessor is a pointer, the sizes and the strides. The scores' second size is the class count.
void read_unreduced_label_map(const Arguments& arguments, CheckedTensors& found) {
    constexpr std::size_t dims = 3;
    const auto word = [&](std::size_t parameter, std::size_t index) {
        return arguments.field<Word>(parameter, index * sizeof(Word));
    };
    if (word(2, 1) * word(2, 2) * word(2, 3) != static_cast<Word>(arguments.number(0))) return;
    Values values{.address = word(2, 0),
                  .type = arguments.type,
                  .limit = static_cast<std::int64_t>(word(1, 2)),
                  .ignored = arguments.number(5),
                  .has_ignored = true};
    for (std::size_t dim = dims; dim > 0; --dim)
        values.add_axis(word(2, dim), word(2, dims + dim) * width_of(arguments.type));
    found.add(values);
}

void read_gathered_rows(const Arguments& arguments, CheckedTensors& found) {
    Values values = dense_values(arguments, arguments.pointer(2), arguments.number(3), arguments.number(5));
    if (arguments.field<bool>(8)) values.lowest = -values.limit;
    found.add(values);
}

void read_scattered_rows(const Arguments& arguments, CheckedTensors& found) {
    found.add(dense_values(arguments, arguments.pointer(2), arguments.number(3), arguments.number(5)));
}

// After the calculator: the output, the input, the number of index tensors, their pointers and their limits.
void read_indexing(const Arguments& arguments, CheckedTensors& found) {
    constexpr std::size_t first_pointer = 3;
    const Closure closure(arguments, 3);
    const std::size_t count = closure.is_sound() ? static_cast<std::uint32_t>(closure.member(2)) : 0;
    for (std::size_t index = 0; count <= most_dims && index < count; ++index) {
        Values values = closure.operand(2, closure.member(first_pointer + index),
                                        closure.member(first_pointer + most_dims + index));
        values.lowest = -values.limit;
        found.add(values);
    }
}

// The operands are the output, the input and the target.
void read_dense_probabilities(const Arguments& arguments, CheckedTensors& found) {
    for (const std::size_t operand : {1U, 2U})
        found.add(dense_values(arguments, arguments.field<Word>(2, operand * sizeof(Word)), arguments.number(0), 1));
}

void read_strided_probabilities(const Arguments& arguments, CheckedTensors& found) {
    const Closure closure(arguments, 3);
    if (!closure.is_sound()) return;
    for (const std::size_t operand : {1U, 2U}) found.add(closure.operand(operand, closure.member(operand), 1));
}

void read_weights(const Arguments& arguments, CheckedTensors& found) {
    found.add(dense_values(arguments, arguments.pointer(0), arguments.number(1) * arguments.number(2),
                           std::numeric_limits<std::int64_t>::max()));
}

void read_message(const Arguments& arguments, CheckedTensors& found) {
    constexpr std::size_t longest = 255;
    const auto* text = static_cast<const char*>(arguments.list[1]);
    found.message = {text, strnlen(text, longest)};
}

constexpr std::string_view cross_entropy = "binary_cross_entropy_out_cuda";

constexpr auto layouts = std::to_array<Layout>({
    {"nll_loss_forward_reduce_cuda_kernel_1d", "", "pppppbnn", 3, read_one_label},
    {"nll_loss_forward_reduce_cuda_kernel_2d", "", "pppppbnnnn", 3, read_label_batch},
    {"nll_loss_forward_no_reduce_cuda_kernel", "", "nspppnn", 2, read_unreduced_labels},
    {"nll_loss2d_forward_kernel", "", "pppppnnnn", 3, read_label_map},
    {"nll_loss2d_forward_no_reduce_kernel", "GenericPackedTensorAccessor", "nssspn", always_int64,
     read_unreduced_label_map},
    {"indexSelectSmallIndex", "TensorInfo", "sssnnnn", 2, read_tensor_info<6>},
    {"indexSelectLargeIndex", "TensorInfo", "sssnnnnn", 2, read_tensor_info<7>},
    {"indexFuncSmallIndex", "TensorInfo", "sssnnnnns?", 2, read_tensor_info<6>},
    {"indexFuncLargeIndex", "TensorInfo", "sssnnnnnns?", 2, read_tensor_info<7>},
    {"vectorized_gather_kernel", "", "pppnnnnnb", 2, read_gathered_rows},
    {"vectorized_scatter", "", "pppnnnnnnn", 2, read_scattered_rows},
    {"tma_scatter", "", "pppnnnnnnn", 2, read_scattered_rows},
    {"EmbeddingBag_updateOutputKernel_sum_mean", "", "pppppnnnnnnppnnn", 0, read_bag<15>},
    {"EmbeddingBag_updateOutputKernel_max", "", "pppppnnnnnppnn", 0, read_bag<13>},
    {"_scatter_gather_elementwise_kernel", "_cuda_scatter_gather_internal_kernel", "ns", in_gather_class,
     read_gather<3>},
    {"_scatter_gather_elementwise_kernel", "_cuda_scatter_fill_internal_kernel", "ns", in_fill_class, read_gather<2>},
    {"index_elementwise_kernel", "gpu_index_kernel", "ns", always_int64, read_indexing},
    {"vectorized_elementwise_kernel", cross_entropy, "nss", in_lambda, read_dense_probabilities},
    {"LoadWithoutCast", cross_entropy, "nssssss", in_lambda, read_dense_probabilities},
    {"gpu_kernel_impl_nocast", cross_entropy, "ns", in_lambda, read_strided_probabilities},
    {"renormRowsL1", "", "pnn", 0, read_weights},
    {"_assert_async_cuda_kernel", "3Msg", "ps", always_int64, read_message},
});

}  // namespace

std::span<const Layout> kernel_layouts() { return layouts; }

}  // namespace cudiag::shim

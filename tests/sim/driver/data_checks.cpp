#include "driver/data_checks.hpp"

#include <utility>

#include "driver/backdoor_models.hpp"
#include "driver/inductor_checks.hpp"
#include "driver/memory.hpp"

namespace sim {
namespace {

constexpr std::size_t most_dims = 25;

// A strided tensor: where its Nth element lies.
struct Tensor {
    CUdeviceptr address;
    std::vector<std::pair<std::int64_t, std::int64_t>> axes;  // size and stride in bytes, innermost first

    std::int64_t count() const {
        std::int64_t product = 1;
        for (const auto& axis : axes) product *= axis.first;
        return product;
    }

    std::size_t offset(std::int64_t position) const {
        std::int64_t bytes = 0;
        for (const auto& [size, stride] : axes) {
            bytes += position % size * stride;
            position /= size;
        }
        return static_cast<std::size_t>(bytes);
    }
};

struct Check {
    std::string place;
    std::string_view condition;
};

// One thread of a warp looks at every 32nd value, and stops at its first bad one.
template <typename T, typename IsGood>
Fault check_values(const Tensor& tensor, const Check& check, IsGood is_good) {
    constexpr std::int64_t warp = 32;
    const std::int64_t count = tensor.count();
    const std::byte* bytes =
        count > 0 ? all_trusted_bytes(tensor.address, tensor.offset(count - 1) + sizeof(T)) : nullptr;
    std::set<std::int64_t> failed_threads;
    for (std::int64_t position = 0; bytes != nullptr && position < count; ++position) {
        T value;
        std::memcpy(&value, bytes + tensor.offset(position), sizeof value);
        if (!is_good(value)) failed_threads.insert(position % warp);
    }
    Fault fault{failed_threads.empty() ? CUDA_SUCCESS : CUDA_ERROR_ASSERT};
    for (const std::int64_t thread : failed_threads)
        fault.text += assertion_line("/pytorch/aten/src/ATen/native/cuda/" + check.place, thread, check.condition);
    return fault;
}

struct ValidRange {
    std::int64_t lowest, limit;
    std::optional<std::int64_t> ignored;
};

Fault check_indices(const Tensor& tensor, std::int64_t width, const ValidRange& range, const Check& check) {
    const auto is_good = [&](std::int64_t index) {
        return index == range.ignored || (index >= range.lowest && index < range.limit);
    };
    if (width == 1) return check_values<std::uint8_t>(tensor, check, is_good);
    return width == 4 ? check_values<std::int32_t>(tensor, check, is_good)
                      : check_values<std::int64_t>(tensor, check, is_good);
}

Fault check_dense(CUdeviceptr address, std::int64_t count, std::int64_t width, const ValidRange& range,
                  const Check& check) {
    return check_indices({address, {{count, width}}}, width, range, check);
}

bool is_named(const KernelCall& call, std::string_view part) { return call.name.find(part) != std::string_view::npos; }

// The last template argument is the label's type: `h` is unsigned char.
std::int64_t label_width(const KernelCall& call) { return is_named(call, "hEEv") ? 1 : 8; }

constexpr std::string_view label_condition = "t >= 0 && t < n_classes";
constexpr std::string_view unreduced_condition = "cur_target >= 0 && cur_target < n_classes";

Fault one_label(const KernelCall& call) {
    return check_dense(call.pointer(3), 1, label_width(call), {0, call.number(6), call.number(7)},
                       {"Loss.cu:192: nll_loss_forward_reduce_cuda_kernel_1d", label_condition});
}

Fault batch_of_labels(const KernelCall& call) {
    return check_dense(call.pointer(3), call.number(6), label_width(call), {0, call.number(8), call.number(9)},
                       {"Loss.cu:245: nll_loss_forward_reduce_cuda_kernel_2d", label_condition});
}

Fault unreduced_labels(const KernelCall& call) {
    return check_dense(call.pointer(2), call.number(0), label_width(call), {0, call.number(5), call.number(6)},
                       {"Loss.cu:175: nll_loss_forward_no_reduce_cuda_kernel", unreduced_condition});
}

Fault map_of_labels(const KernelCall& call) {
    return check_dense(call.pointer(3), call.blocks / call.number(7) * call.number(6), 8,
                       {0, call.number(5), call.number(8)},
                       {"NLLLoss2d.cu:103: nll_loss2d_forward_kernel", label_condition});
}

template <std::size_t Dims>
struct Accessor {
    CUdeviceptr data;
    std::array<std::int64_t, Dims> sizes, strides;
};

Fault unreduced_map_of_labels(const KernelCall& call) {
    const auto labels = call.structure<Accessor<3>>(2);
    Tensor tensor{labels.data};
    for (std::size_t dim = 3; dim-- > 0;) tensor.axes.emplace_back(labels.sizes[dim], labels.strides[dim] * 8);
    return check_indices(tensor, 8, {0, call.structure<Accessor<4>>(1).sizes[1], call.number(5)},
                         {"NLLLoss2d.cu:73: nll_loss2d_forward_no_reduce_kernel", unreduced_condition});
}

Fault gathered_rows(const KernelCall& call) {
    const std::int64_t limit = call.number(5);
    return check_dense(call.pointer(2), call.number(3), is_named(call, "ILi16EiEEv") ? 4 : 8,
                       {call.structure<bool>(8) ? -limit : 0, limit},
                       {"IndexKernelUtils.cu:16: vectorized_gather_kernel",
                        "ind >=0 && ind < ind_dim_size && \"vectorized gather kernel index out of bounds\""});
}

struct TensorInfo {
    CUdeviceptr data;
    std::array<std::uint32_t, most_dims> sizes, strides;
    int dims;
};

// The template arguments begin with the value's type, the index's, and `j` for 32-bit offsets.
Fault listed_rows(const KernelCall& call, const Check& check) {
    if (call.parameters.at(2).size != sizeof(TensorInfo)) return {};
    const auto info = call.structure<TensorInfo>(2);
    const std::int64_t width = is_named(call, "ijL") ? 4 : 8;
    Tensor tensor{info.data};
    for (auto dim = static_cast<std::size_t>(info.dims); dim-- > 0;)
        tensor.axes.emplace_back(info.sizes[dim], info.strides[dim] * width);
    return check_indices(tensor, width, {0, call.number(is_named(call, "LargeIndex") ? 7 : 6)}, check);
}

Fault selected_rows(const KernelCall& call) {
    return listed_rows(call, {"Indexing.cu:1515: indexSelectSmallIndex", "srcIndex < srcSelectDimSize"});
}

Fault added_rows(const KernelCall& call) {
    return listed_rows(call, {"Indexing.cu:1019: indexFuncSmallIndex", "dstIndex < dstAddDimSize"});
}

Fault many_added_rows(const KernelCall& call) {
    return listed_rows(call, {"Indexing.cu:1076: indexFuncLargeIndex", "dstIndex < dstAddDimSize"});
}

Fault bag_of_rows(const KernelCall& call) {
    return check_dense(
        call.pointer(0), call.number(5), is_named(call, "iEEv") ? 4 : 8, {0, call.number(call.parameters.size() - 1)},
        {"EmbeddingBag.cu:140: EmbeddingBag_updateOutputKernel", "0 <= input[emb] && input[emb] < numRows"});
}

template <std::size_t Operands>
struct Offsets {
    int dims;
    std::array<std::array<std::uint32_t, 3>, most_dims> dividers;
    std::array<std::array<std::uint32_t, Operands>, most_dims> strides;

    Tensor operand(std::size_t index, CUdeviceptr address) const {
        Tensor tensor{address};
        for (std::size_t dim = 0; std::cmp_less(dim, dims); ++dim)
            tensor.axes.emplace_back(dividers[dim][0], strides[dim][index]);
        return tensor;
    }
};

template <std::size_t Operands>
Fault scattered(const KernelCall& call) {
    struct Lambda {
        Offsets<Operands> offsets;
        CUdeviceptr indices;
        std::int64_t limit;
    };
    const auto lambda = call.structure<Lambda>(1);
    return check_indices(lambda.offsets.operand(Operands - 1, lambda.indices), is_named(call, "iEclI") ? 4 : 8,
                         {0, lambda.limit},
                         {"ScatterGatherKernel.cu:163: operator()",
                          "idx_dim >= 0 && idx_dim < index_size && \"scatter gather kernel index out of bounds\""});
}

Fault indexed(const KernelCall& call) {
    struct Lambda {
        Offsets<3> offsets;
        CUdeviceptr output, input;
        std::size_t count;
        std::array<CUdeviceptr, most_dims> indices;
        std::array<std::int64_t, most_dims> limits;
    };
    const auto lambda = call.structure<Lambda>(1);
    Fault fault;
    for (std::size_t index = 0; index < lambda.count && fault.status == CUDA_SUCCESS; ++index) {
        fault = check_indices(
            lambda.offsets.operand(2, lambda.indices[index]), 8, {-lambda.limits[index], lambda.limits[index]},
            {"IndexKernel.cu:111: operator()", "-sizes[i] <= index && index < sizes[i] && \"index out of bounds\""});
    }
    return fault;
}

// Only the kernels for float.
Fault probabilities(const KernelCall& call) {
    if (!is_named(call, "UlffE") || is_named(call, "LoadWithCast") || is_named(call, "15gpu_kernel_implI")) return {};
    struct Lambda {
        Offsets<3> offsets;
        std::array<CUdeviceptr, 3> data;
    };
    const auto operand = [&](std::size_t index) {
        if (call.parameters.size() > 2)
            return Tensor{call.structure<std::array<CUdeviceptr, 3>>(2)[index], {{call.number(0), 4}}};
        const auto lambda = call.structure<Lambda>(1);
        return lambda.offsets.operand(index, lambda.data[index]);
    };
    const auto is_good = [](float value) { return value >= 0 && value <= 1; };
    Fault fault =
        check_values<float>(operand(1), {"Loss.cu:90: operator()", "input_val >= zero && input_val <= one"}, is_good);
    if (fault.status != CUDA_SUCCESS) return fault;
    return check_values<float>(operand(2), {"Loss.cu:91: operator()", "target_val >= zero && target_val <= one"},
                               is_good);
}

Fault weights(const KernelCall& call) {
    return check_values<float>({call.pointer(0), {{call.number(1) * call.number(2), 4}}},
                               {"MultinomialKernel.cu:56: renormRowsL1", "!(val < zero)"},
                               [](float value) { return !(value < 0); });
}

// Its template argument is the value's type.
Fault asserted_true(const KernelCall& call) {
    const std::string message = call.structure<std::array<char, 256>>(1).data();
    const Tensor value{call.pointer(0)};
    const Check check{"TensorCompare.cu:109: _assert_async_cuda_kernel", message};
    const auto is_true = [](auto number) { return number != 0; };
    const auto is_type = [&](std::string_view codes) {
        return std::ranges::any_of(codes, [&](char code) { return is_named(call, std::string("kernelI") + code); });
    };
    if (is_type("f")) return check_values<float>(value, check, is_true);
    if (is_type("d")) return check_values<double>(value, check, is_true);
    if (is_type("l")) return check_values<std::int64_t>(value, check, is_true);
    if (is_type("i")) return check_values<std::int32_t>(value, check, is_true);
    return is_type("bha") ? check_values<std::uint8_t>(value, check, is_true) : Fault{};
}

// The two kernels of `cudiag selftest`.
Fault stored_word(const KernelCall& call) {
    return {is_known_to_gpu(call.pointer(0), sizeof(int)) ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS};
}

Fault asserted_zero(const KernelCall& call) {
    if (call.number(0) == 0) return {};
    return {CUDA_ERROR_ASSERT, assertion_line("selftest.ptx:1: selftest_assert", 0, "value == 0")};
}

constexpr auto models = std::to_array<std::pair<std::string_view, Model>>({
    {"nll_loss_forward_reduce_cuda_kernel_1d", one_label},
    {"nll_loss_forward_reduce_cuda_kernel_2d", batch_of_labels},
    {"nll_loss_forward_no_reduce_cuda_kernel", unreduced_labels},
    {"nll_loss2d_forward_kernel", map_of_labels},
    {"nll_loss2d_forward_no_reduce_kernel", unreduced_map_of_labels},
    {"vectorized_gather_kernel", gathered_rows},
    {"indexSelectSmallIndex", selected_rows},
    {"indexFuncSmallIndex", added_rows},
    {"indexFuncLargeIndex", many_added_rows},
    {"EmbeddingBag_updateOutputKernel", bag_of_rows},
    {"_cuda_scatter_gather_internal_kernel", scattered<3>},
    {"_cuda_scatter_fill_internal_kernel", scattered<2>},
    {"gpu_index_kernel", indexed},
    {"binary_cross_entropy_out_cuda", probabilities},
    {"renormRowsL1IfE", weights},
    {"_assert_async_cuda_kernel", asserted_true},
    {"DeviceReduceSingleTileKernel", foretold_sum},
    {"ncclDevKernelArgs", start_waiting},
    {"ncclSymkDevWorkArgs", start_waiting},
    {"triton_", inductor::check_indices},
    {"selftest_store", stored_word},
    {"selftest_assert", asserted_zero},
});

}  // namespace

Model model_of(std::string_view name) {
    start_numbers();  // for a process that used CUDA before it loaded PyTorch
    const auto* found = std::ranges::find_if(
        models, [&](const auto& model) { return name.find(model.first) != std::string_view::npos; });
    return found != models.end() ? found->second : nullptr;
}

// Without a model, any pointer may be an output, except where PyTorch's templates fix their order.
void distrust_outputs(const KernelCall& call) {
    const auto is = [&](std::string_view family) { return call.name.find(family) != std::string_view::npos; };
    if (is_trust_taken_over()) return;
    if (is("nll_loss")) return;  // never writes its labels
    std::size_t seen = 0;
    for (std::size_t offset = 0; offset + sizeof(CUdeviceptr) <= call.arguments.size(); offset += sizeof(CUdeviceptr)) {
        const auto address = call.at<CUdeviceptr>(offset);
        if (!is_device_address(address)) continue;
        const bool is_input =
            is("reduce_kernel") ? seen == 0 : (is("elementwise_kernel") || is("gather_kernel")) && seen > 0;
        if (!is_input && !inductor::is_input(call, offset)) distrust(address);
        ++seen;
    }
}

std::string assertion_line(std::string_view where, std::int64_t thread, std::string_view condition) {
    return std::string(where) + ": block: [0,0,0], thread: [" + std::to_string(thread) + ",0,0] Assertion `" +
           std::string(condition) + "` failed.\n";
}

}  // namespace sim

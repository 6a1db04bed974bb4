// One operation of the GPU, repeated on the CPU over the simulated memory when its stream gets there.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <set>

#include "numbers/substitutes.hpp"

namespace sim::numbers {

// In elements. GPT-2's whole table can be read, and that of a narrow GPT-2 can be trained.
namespace limits {
constexpr std::int64_t one_result = 4'000'000, all_results = 32'000'000, inputs = 64'000'000;
constexpr double multiplications = 1e9;
}  // namespace limits

inline bool can_repeat(const c10::OperatorHandle& operation) {
    if (substitute_for(operation.schema().name()) != nullptr) return true;
    const bool uses_default_generator =
        operation.hasTag(at::Tag::nondeterministic_seeded) && !operation.schema().argumentIndexWithName("generator");
    return operation.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU) && !uses_default_generator;
}

inline bool is_written(const c10::Argument& argument) {
    return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

inline bool is_read(const c10::FunctionSchema& schema, const c10::Argument& argument) {
    static const auto& overwriting = *new std::set<std::string_view>{
        "aten::copy_",   "aten::fill_",          "aten::zero_",         "aten::normal_",    "aten::uniform_",
        "aten::random_", "aten::bernoulli_",     "aten::exponential_",  "aten::geometric_", "aten::log_normal_",
        "aten::cauchy_", "aten::_foreach_zero_", "aten::_foreach_copy_"};
    if (argument.is_out() || is_bookkeeping(argument.name())) return false;
    return !is_written(argument) || !overwriting.contains(schema.name());
}

class Repetition {
public:
    // The tensors are snapshots.
    Repetition(c10::OperatorHandle operation, Values arguments, Values results, std::uint64_t seed)
        : operation_(std::move(operation)),
          arguments_(std::move(arguments)),
          results_(std::move(results)),
          seed_(seed) {
        const auto add_to = [](std::vector<at::Tensor>& places) {
            return [&places](const at::Tensor& tensor) {
                if (is_place(tensor)) places.push_back(tensor);
            };
        };
        for (std::size_t index = 0; index < arguments_.size(); ++index) {
            const c10::Argument& argument = schema().arguments()[index];
            if (is_read(schema(), argument)) for_each_tensor(arguments_[index], add_to(read_));
            if (is_written(argument)) for_each_tensor(arguments_[index], add_to(changed_));
        }
        for (const c10::IValue& result : results_) for_each_tensor(result, add_to(made_));
    }

    // Results that come of untrusted bytes are still worked out, so that loops end, but they are not trusted.
    void run() {
        const bool is_real = std::ranges::all_of(read_, is_trusted);
        for (const at::Tensor& place : made_) distrust(place);
        const auto values = can_repeat(operation_) && is_worthwhile(is_real) ? attempt() : std::nullopt;
        for (const at::Tensor& place : changed_) {
            if (!values || !is_real) {
                distrust(place);
            } else if (!is_trusted(place)) {
                trust(place);
            }
        }
        for (std::size_t index = 0; index < results_.size(); ++index)
            store(results_[index], values && index < values->size() ? (*values)[index] : c10::IValue(), is_real);
    }

    // The CPU's results, without storing them.
    std::optional<Values> attempt() {
        for (const bool in_floats : {false, true}) {
            try {
                const Values contents = with_tensors_changed(arguments_, contents_of);
                return in_floats ? call_in_floats(contents) : call(contents);
            } catch (const std::exception&) {
                continue;
            }
        }
        return std::nullopt;
    }

private:
    const c10::FunctionSchema& schema() const { return operation_.schema(); }
    bool is_named(std::string_view part) const { return schema().name().find(part) != std::string::npos; }

    static std::int64_t elements_in(const std::vector<at::Tensor>& places) {
        std::int64_t sum = 0;
        for (const at::Tensor& place : places) sum += place.numel();
        return sum;
    }

    // A product of [m, k] and [k, n] takes the root of its three tensors' sizes. The others are guessed likewise.
    double multiplications() const {
        if (is_named("attention")) return static_cast<double>(read_[0].numel() * read_[1].size(-2));
        if (!schema().name().ends_with("mm") && !is_named("addmm") && !is_named("conv")) return 0;
        std::vector<double> sizes{1, 1, 1};
        for (const auto* places : {&read_, &changed_, &made_}) {
            for (const at::Tensor& place : *places) sizes.push_back(static_cast<double>(place.numel()));
        }
        std::ranges::sort(sizes, std::greater());
        return std::sqrt(sizes[0] * sizes[1] * sizes[2]);
    }

    bool is_worthwhile(bool is_real) const {
        const auto is_large = [](const at::Tensor& place) { return place.numel() > limits::one_result; };
        // Backward kernels do not check the indices that their forward ones made.
        const auto may_mislead = [](const at::Tensor& place) {
            return !place.is_floating_point() && !is_trusted(place);
        };
        if (!is_real && is_named("backward") && std::ranges::any_of(read_, may_mislead)) return false;
        return std::ranges::none_of(changed_, is_large) && std::ranges::none_of(made_, is_large) &&
               elements_in(changed_) + elements_in(made_) <= limits::all_results &&
               elements_in(read_) <= (is_real ? limits::inputs : limits::one_result) &&
               (read_.size() < 2 || multiplications() <= limits::multiplications);
    }

    Values call(Values values) {
        const bool is_random = operation_.hasTag(at::Tag::nondeterministic_seeded);
        // Each launch of a graph draws anew.
        const at::Generator generator = is_random ? at::detail::createCPUGenerator(seed_++) : at::Generator();
        if (const Substitute substitute = substitute_for(schema().name()))
            return substitute({schema(), values, generator});
        for (std::size_t index = 0; index < values.size(); ++index) {
            if (values[index].isDevice()) values[index] = c10::Device(c10::kCPU);
            if (is_random && schema().arguments()[index].name() == "generator") values[index] = generator;
        }
        operation_.callBoxed(values);
        return values;
    }

    // The CPU lacks some kernels for narrow types, and those that mix types.
    Values call_in_floats(const Values& contents) {
        std::vector<std::pair<at::Tensor, at::Tensor>> to_copy_back;
        Values values;
        for (const c10::Argument& argument : schema().arguments()) {
            values.push_back(with_tensors_changed(contents[values.size()], [&](const at::Tensor& tensor) {
                if (!c10::isReducedFloatingType(tensor.scalar_type())) return tensor;
                at::Tensor wide = tensor.to(at::kFloat);
                if (is_written(argument)) to_copy_back.emplace_back(tensor, wide);
                return wide;
            }));
            if (argument.name() == "half_to_float") values.back() = false;
            if (argument.name() == "input_dtype") values.back() = at::kFloat;
        }
        values = call(std::move(values));
        for (const auto& [narrow, wide] : to_copy_back) narrow.copy_(wide);
        return values;
    }

    // A small result with no value becomes zero, rather than what its memory last held.
    static void store(const c10::IValue& result, const c10::IValue& value, bool is_real) {
        if (result.isList()) {
            const auto values = value.isList() ? value.toListRef() : c10::ArrayRef<c10::IValue>();
            for (std::size_t index = 0; index < result.toListRef().size(); ++index)
                store(result.toListRef()[index], index < values.size() ? values[index] : c10::IValue(), is_real);
        }
        if (!result.isTensor() || !result.toTensor().defined()) return;
        const at::Tensor& place = result.toTensor();
        if (!is_place(place) || place.numel() > limits::one_result) return;
        try {
            if (value.isTensor() && value.toTensor().defined() && value.toTensor().numel() == place.numel()) {
                contents_of(place).copy_(value.toTensor().reshape_as(place));
                if (is_real) trust(place);
            } else {
                contents_of(place).zero_();
            }
        } catch (const std::exception&) {
            distrust(place);
        }
    }

    c10::OperatorHandle operation_;
    Values arguments_, results_;
    std::uint64_t seed_;
    std::vector<at::Tensor> read_, changed_, made_;
};

}  // namespace sim::numbers

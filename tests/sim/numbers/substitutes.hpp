// Operations that PyTorch has only for GPUs, or that would draw on the program's CPU generator, in terms of others.
#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/native_batch_norm_backward.h>
#include <ATen/ops/ones.h>

#include <map>

#include "numbers/tensors.hpp"

namespace sim::numbers {

struct Arguments {
    const c10::FunctionSchema& schema;
    const Values& values;
    at::Generator generator;

    // None if there is no such argument.
    c10::IValue operator[](std::string_view name) const {
        const auto index = schema.argumentIndexWithName(name);
        return index ? values[static_cast<std::size_t>(*index)] : c10::IValue();
    }

    at::Tensor tensor(std::string_view name) const {
        const c10::IValue value = (*this)[name];
        return value.isTensor() ? value.toTensor() : at::Tensor();
    }
};

// It gives the first results. Those that it leaves out are bookkeeping, which no substitute reads.
using Substitute = Values (*)(const Arguments&);

inline bool is_bookkeeping(std::string_view argument) {
    return argument == "logsumexp" || argument == "reserveSpace" || argument.starts_with("philox_") ||
           argument.starts_with("cum_seq_");
}

inline Values dropout(const Arguments& arguments) {
    const at::Tensor input = arguments.tensor("input");
    const double kept = arguments["train"].toOptional<bool>().value_or(true) ? 1 - arguments["p"].toDouble() : 1;
    const at::Tensor mask = at::empty(input.sizes(), at::kBool).bernoulli_(kept, arguments.generator);
    return {input.mul(mask).mul(kept > 0 ? 1 / kept : 0), mask};
}

inline Values batch_norm(const Arguments& arguments) {
    const auto [output, mean, inverse_deviation] = at::native_batch_norm(
        arguments.tensor("input"), arguments.tensor("weight"), arguments.tensor("bias"),
        arguments.tensor("running_mean"), arguments.tensor("running_var"), arguments["training"].toBool(),
        arguments["exponential_average_factor"].toDouble(), arguments["epsilon"].toDouble());
    return {output, mean, inverse_deviation};
}

inline Values batch_norm_backward(const Arguments& arguments) {
    const auto [input, weight, bias] = at::native_batch_norm_backward(
        arguments.tensor("grad_output"), arguments.tensor("input"), arguments.tensor("weight"),
        arguments.tensor("running_mean"), arguments.tensor("running_var"), arguments.tensor("save_mean"),
        arguments.tensor("save_var"), true, arguments["epsilon"].toDouble(), {true, true, true});
    return {input, weight, bias};
}

inline Values rms_norm_backward(const Arguments& arguments) {
    const auto dims = static_cast<std::int64_t>(arguments["normalized_shape"].toListRef().size());
    const at::Tensor input = arguments.tensor("input");
    const at::Tensor weight = arguments.tensor("weight");
    const at::Tensor scale = arguments.tensor("rstd").reshape({-1, 1});
    const at::Tensor normal = input.flatten(-dims).reshape({scale.size(0), -1}).mul(scale);
    const at::Tensor outer = arguments.tensor("grad_out").reshape_as(normal).to(normal.dtype());
    const at::Tensor inner = weight.defined() ? outer.mul(weight.flatten()) : outer;
    return {inner.sub(normal.mul(inner.mul(normal).mean(1, true))).mul(scale), outer.mul(normal).sum(0)};
}

// Without its dropout. Tensors are [batch, head, position, feature].
class Attention {
public:
    explicit Attention(const Arguments& arguments)
        : query_(arguments.tensor("query").to(at::kFloat)),
          group_(query_.size(1) / arguments.tensor("key").size(1)),
          key_(for_each_head(arguments.tensor("key"))),
          value_(for_each_head(arguments.tensor("value"))),
          scale_(arguments["scale"].toOptional<double>().value_or(1 / std::sqrt(query_.size(3)))) {
        at::Tensor scores = query_.matmul(key_.mT()).mul(scale_);
        if (const at::Tensor bias = arguments.tensor("attn_bias"); bias.defined()) scores.add_(bias);
        if (arguments["is_causal"].toBool())
            scores.masked_fill_(at::ones({query_.size(2), key_.size(2)}, at::kBool).triu(1), -INFINITY);
        weights_ = scores.softmax(-1).masked_fill(scores.isneginf().all(-1, true), 0);
    }

    static Values forward(const Arguments& arguments) {
        const Attention self(arguments);
        return {self.weights_.matmul(self.value_)};
    }

    static Values backward(const Arguments& arguments) {
        const Attention self(arguments);
        const at::Tensor outer = arguments.values.front().toTensor().to(at::kFloat);
        const at::Tensor inner = outer.matmul(self.value_.mT());
        const at::Tensor scores = self.weights_.mul(inner.sub(inner.mul(self.weights_).sum(-1, true)));
        return {scores.matmul(self.key_).mul(self.scale_),
                self.for_each_group(scores.mT().matmul(self.query_)).mul(self.scale_),
                self.for_each_group(self.weights_.mT().matmul(outer)), scores};
    }

private:
    at::Tensor for_each_head(const at::Tensor& shared) const {
        return shared.to(at::kFloat).repeat_interleave(group_, 1);
    }
    at::Tensor for_each_group(const at::Tensor& heads) const { return heads.unflatten(1, {-1, group_}).sum(2); }

    at::Tensor query_;
    std::int64_t group_;
    at::Tensor key_, value_;
    double scale_;
    at::Tensor weights_;
};

// Null if there is none.
inline Substitute substitute_for(std::string_view name) {
    if (name.starts_with("aten::_scaled_dot_product_") && name.ends_with("_attention")) return Attention::forward;
    if (name.starts_with("aten::_scaled_dot_product_") && name.ends_with("_backward")) return Attention::backward;
    static const auto& others = *new std::map<std::string_view, Substitute>{
        {"aten::native_dropout", dropout},
        {"aten::cudnn_batch_norm", batch_norm},
        {"aten::cudnn_batch_norm_backward", batch_norm_backward},
        {"aten::_fused_rms_norm_backward", rms_norm_backward},
    };
    const auto found = others.find(name);
    return found != others.end() ? found->second : nullptr;
}

}  // namespace sim::numbers

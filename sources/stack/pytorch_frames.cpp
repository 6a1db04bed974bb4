#include "sources/stack/pytorch_frames.hpp"

#include <algorithm>
#include <ranges>

#include "names/symbols.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::string_view autograd_file = "torch/autograd/__init__.py";

// With its overload: sum_dim_IntList. Empty for any other frame.
std::string operation_of(const Frame& frame) {
    static const Pattern entry(R"(^at::_ops::(\w+)::(?:call|redispatch)$)");
    return frame.function.starts_with("at::_ops::") ? entry.capture_in(frame.function) : "";
}

std::string without_overload(const std::string& operation) {
    static const Pattern overload(R"(^(\w+?)(?:_(?:dims?|int|out|dtype|layout|device|self|src|value|other|vec|)"
                                  R"(generator|stable|start|step|grad_input|memory_format|[A-Z]\w*))*$)");
    return overload.capture_in(operation);
}

std::string node_of(const Frame& frame) {
    static const Pattern node(
        R"(^torch::autograd::(?:generated::)?)"
        R"((\w+Backward\w*|AccumulateGrad|CopySlices|PyNode|CppNode)(?:::apply|_apply_functional)$)");
    return frame.function.starts_with("torch::autograd::") ? node.capture_in(frame.function) : "";
}

// Frames further out belong to whatever called Python, or the autograd engine.
auto of_this_call(const std::vector<Frame>& native) {
    return native |
           std::views::take_while([](const Frame& one) { return !is_interpreter(one) && node_of(one).empty(); });
}

bool has_function(const std::vector<Frame>& frames, std::string_view start) {
    return std::ranges::any_of(frames, [&](const Frame& frame) { return frame.function.starts_with(start); });
}

std::string letters_of(std::string name) {
    std::erase(name, '_');
    return lowered(name);
}

}  // namespace

std::string find_operation(const std::vector<Frame>& native) {
    std::string outermost;
    for (const Frame& frame : of_this_call(native)) {
        if (std::string operation = operation_of(frame); !operation.empty()) outermost = std::move(operation);
    }
    return without_overload(outermost);
}

std::string find_autograd_node(const std::vector<Frame>& native) {
    const auto is_node = [](const Frame& frame) { return !node_of(frame).empty(); };
    const auto first = std::ranges::find_if(native, is_node);
    // The linker merges the inner functions of nodes that do the same, so the outer one has the right name.
    return first != native.end() ? node_of(*std::prev(std::find_if_not(first, native.end(), is_node))) : "";
}

bool may_have_made(const std::vector<Frame>& native, const std::string& node) {
    if (node == "PyNode") return has_function(native, "THPFunction_apply");
    if (node == "CppNode") return has_function(native, "torch::autograd::Function");
    const std::size_t end = node.rfind("Backward");
    if (end == std::string::npos) return false;
    // GeluBackward0 is made by gelu, and GeluBackwardBackward0 by gelu_backward.
    const std::string made_by = letters_of(node.substr(0, end));
    return std::ranges::any_of(
        of_this_call(native), [&](const Frame& frame) { return letters_of(operation_of(frame)).starts_with(made_by); });
}

bool calls_autograd(const std::vector<Frame>& python) {
    return passes_through(python, autograd_file, "backward") || passes_through(python, autograd_file, "grad");
}

bool is_autograd_thread(const Site& site) {
    if (site.python.empty())
        return has_function(site.native, "torch::autograd::Engine::") || !site.autograd_node.empty();
    // A native stack may be cut short of its thread's start.
    const std::string& first_file = site.python.back().file;
    return first_file.ends_with("torch/autograd/function.py") || first_file.ends_with("torch/utils/checkpoint.py") ||
           has_function(site.native, "torch::autograd::Engine::thread_init");
}

bool is_recomputation(const std::vector<Frame>& python) {
    for (const Frame& frame : python) {
        if (frame.file.ends_with(autograd_file)) return false;  // the backward pass of what was recomputed
        const bool checkpoints = frame.file.ends_with("torch/utils/checkpoint.py") ||
                                 frame.file.ends_with("activation_checkpointing/checkpointing.py");  // DeepSpeed's
        if (checkpoints && (frame.function == "recompute_fn" || frame.function == "backward")) return true;
    }
    return false;
}

bool is_called_by_ddp(const Site& site) {
    const bool is_in_its_python = !site.python.empty() && site.python[0].file.ends_with("nn/parallel/distributed.py");
    return is_in_its_python || has_function(site.native, "c10d::Reducer::");
}

bool is_replica_thread(const std::vector<Frame>& python) {
    return passes_through(python, "torch/nn/parallel/parallel_apply.py", "_worker") && !calls_replicas(python);
}

bool calls_replicas(const std::vector<Frame>& python) {
    return passes_through(python, "torch/nn/parallel/data_parallel.py");
}

bool passes_through(const std::vector<Frame>& python, std::string_view file, std::string_view function) {
    return std::ranges::any_of(python, [&](const Frame& frame) {
        return frame.file.ends_with(file) && (function.empty() || frame.function == function);
    });
}

}  // namespace cudiag

// What torch.compile left on disk about a graph: which operations a line of its generated code runs, and where the
// program has them.
#pragma once

#include <map>
#include <string_view>

#include "cudiag/evidence/site.hpp"

namespace cudiag {

class CompiledGraph {
public:
    // `code` is the generated file, and `listing` the graph as PyTorch prints it; without that no place is known.
    CompiledGraph(std::string_view code, std::string_view listing);

    // In the graph's order, without mere views. A place is as it was when the graph was first compiled.
    std::vector<FusedOperation> operations_at(int line) const;

private:
    struct Node {
        std::string name, operation;
        std::string arguments;
        std::optional<Frame> place;
    };

    std::vector<FusedOperation> operations_of_kernel(const std::string& kernel, std::size_t call) const;
    std::optional<Frame> place_by_inputs(const std::string& operation, const std::string& call) const;
    std::vector<std::string> inputs_of(const std::string& arguments, int depth) const;
    const Node* node_named(const std::string& name) const;

    std::vector<std::string> lines_;
    std::vector<Node> nodes_;
    std::map<std::string, std::size_t> positions_;  // in `nodes_`, by name
};

}  // namespace cudiag

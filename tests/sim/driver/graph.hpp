// Graphs. A captured one and one that was built node by node are the same thing.
#pragma once

#include <span>

#include "driver/handles.hpp"

namespace sim {

struct Graph;

struct Arguments {
    explicit Arguments(std::vector<std::byte> packed) : bytes(std::move(packed)) {}

    std::vector<std::byte> bytes;
    std::vector<void*> pointers;
};

// What a node does.
struct Work {
    CUgraphNodeParams params{};
    Operation operation;  // not for a child graph or an event, which are looked at with each launch
    std::shared_ptr<Arguments> arguments;
    std::vector<CUlaunchAttribute> attributes;
    std::shared_ptr<Graph> child;
};

// Checks the parameters and copies what they point to.
Work work_of(const CUgraphNodeParams& params);

struct Node : Handled<Node, CUgraphNode> {
    Graph* graph = nullptr;
    Work work;
    std::vector<Node*> dependencies;
    std::uint64_t id = new_id(), copied_from = 0;
    bool is_enabled = true;

    CUgraphNodeType type() const { return work.params.type; }
};

struct Graph : Handled<Graph, CUgraph> {
    std::vector<std::unique_ptr<Node>> nodes;  // in the order of their creation
    std::vector<std::shared_ptr<void>> user_objects;
    bool is_child = false;

    Node& add(Work work, std::vector<Node*> dependencies);
    std::unique_ptr<Graph> clone() const;
    Node& copy_of(const Node& original) const;
    bool uses_memory_nodes() const;

    // Throws if a handle is bad, repeated, or of another graph.
    std::vector<Node*> nodes_named(const CUgraphNode* handles, std::size_t count) const;

    // Each after its dependencies. Throws if there is a cycle.
    std::vector<Node*> in_order() const;

private:
    Node& append(Work work, std::vector<Node*> dependencies);
};

// These nodes, and all that they depend on.
std::unordered_set<const Node*> ancestry_of(std::vector<Node*> nodes);

// Throws unless the node has this type.
Node& node_of(CUgraphNode handle, CUgraphNodeType type);

// Replaces what the node does, as far as a node can change.
void set_params(Node& node, const CUgraphNodeParams& params);

// An instantiated graph: a copy that later changes to the original do not reach.
struct Executable : Handled<Executable, CUgraphExec> {
    std::unique_ptr<Graph> graph;
    cuuint64_t flags = 0;
    Point last_launch;
};

void launch(Executable& executable, const StreamPointer& stream);

}  // namespace sim

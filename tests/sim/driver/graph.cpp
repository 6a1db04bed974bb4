#include "driver/graph.hpp"

#include <unordered_map>

#include "driver/blocks.hpp"
#include "driver/copies.hpp"
#include "driver/events.hpp"
#include "driver/host_thread.hpp"
#include "driver/launches.hpp"

namespace sim {
namespace {

void adopt_copy(Work& work, const Graph& original) {
    work.child = original.clone();
    work.child->is_child = true;
    work.params.graph.graph = work.child->handle();
}

// The address is fixed here. The memory comes with each run.
Operation allocation(CUDA_MEM_ALLOC_NODE_PARAMS_v2& params) {
    require(params.bytesize != 0, CUDA_ERROR_INVALID_VALUE);
    Device& device = device_of(params.poolProps.location.id);
    require(params.bytesize <= device.gpu.memory, CUDA_ERROR_OUT_OF_MEMORY);
    Block& block = add_block({Block::in_graph, params.bytesize, &device});
    const std::shared_ptr<Block> hold(&block, [](Block* held) {
        if (!held->is_backed) release(*held);
    });
    block.graph_hold = hold;
    params.dptr = block.address;
    params.accessDescs = nullptr;
    params.accessDescCount = 0;
    return {.run = [hold] {
        if (hold->is_backed) return Fault{};
        if (hold->size > free_bytes(*hold->device)) return Fault{CUDA_ERROR_OUT_OF_MEMORY};
        charge(*hold->device, hold->size);
        hold->is_backed = true;
        return Fault{};
    }};
}

Operation freeing(CUdeviceptr address) {
    return {.run = [address, id = block_at(address, {Block::in_graph}).id] {
        if (Block* block = surviving_block(address, id)) release(*block);
        return Fault{};
    }};
}

// An allocation takes over the memory of one that the graph is sure to have freed by then.
void reuse_freed_memory(Work& work, const Graph& graph, const std::vector<Node*>& dependencies) {
    const auto before = ancestry_of(dependencies);
    std::map<CUdeviceptr, std::pair<const Work*, bool>> allocations;  // and whether it is free
    for (const auto& node : graph.nodes) {
        const CUgraphNodeParams& params = node->work.params;
        if (params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) allocations[params.alloc.dptr] = {&node->work, false};
        if (params.type == CU_GRAPH_NODE_TYPE_MEM_FREE && allocations.contains(params.free.dptr))
            allocations.at(params.free.dptr).second = before.contains(node.get());
    }
    CUDA_MEM_ALLOC_NODE_PARAMS_v2& wanted = work.params.alloc;
    for (const auto& [address, allocation] : allocations) {
        const auto& [old, is_free] = allocation;
        if (!is_free || old->params.alloc.bytesize < wanted.bytesize ||
            old->params.alloc.poolProps.location.id != wanted.poolProps.location.id) {
            continue;
        }
        wanted.dptr = address;
        work.operation = old->operation;
        return;
    }
}

}  // namespace

std::unordered_set<const Node*> ancestry_of(std::vector<Node*> nodes) {
    std::unordered_set<const Node*> found;
    while (!nodes.empty()) {
        const Node* node = nodes.back();
        nodes.pop_back();
        if (found.insert(node).second) nodes.insert(nodes.end(), node->dependencies.begin(), node->dependencies.end());
    }
    return found;
}

Work work_of(const CUgraphNodeParams& params) {
    Work work{params};
    switch (params.type) {
        case CU_GRAPH_NODE_TYPE_KERNEL: return kernel_work(params.kernel);
        case CU_GRAPH_NODE_TYPE_MEMCPY:
            work.operation = plan_copy(params.memcpy.copyParams, Pageable::read_later).operation;
            break;
        case CU_GRAPH_NODE_TYPE_MEMSET: work.operation = fill_operation(params.memset); break;
        case CU_GRAPH_NODE_TYPE_HOST:
            require(params.host.fn != nullptr, CUDA_ERROR_INVALID_VALUE);
            work.operation = host_operation([host = params.host] { host.fn(host.userData); });
            break;
        case CU_GRAPH_NODE_TYPE_GRAPH:
            require(!Graph::of(params.graph.graph).uses_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
            adopt_copy(work, Graph::of(params.graph.graph));
            break;
        case CU_GRAPH_NODE_TYPE_WAIT_EVENT: event_of(params.eventWait.event); break;
        case CU_GRAPH_NODE_TYPE_EVENT_RECORD: event_of(params.eventRecord.event); break;
        case CU_GRAPH_NODE_TYPE_MEM_ALLOC: work.operation = allocation(work.params.alloc); break;
        case CU_GRAPH_NODE_TYPE_MEM_FREE: work.operation = freeing(params.free.dptr); break;
        case CU_GRAPH_NODE_TYPE_EMPTY: break;
        default: not_modelled("this type of node");
    }
    return work;
}

Node& Graph::add(Work work, std::vector<Node*> dependencies) {
    if (work.params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) reuse_freed_memory(work, *this, dependencies);
    return append(std::move(work), std::move(dependencies));
}

Node& Graph::append(Work work, std::vector<Node*> dependencies) {
    Node& node = *nodes.emplace_back(std::make_unique<Node>());
    node.graph = this;
    node.work = std::move(work);
    node.dependencies = std::move(dependencies);
    return node;
}

std::unique_ptr<Graph> Graph::clone() const {
    auto copy = std::make_unique<Graph>();
    copy->user_objects = user_objects;
    std::unordered_map<const Node*, Node*> copies;
    for (const auto& node : nodes) {
        Node& made = copy->append(node->work, node->dependencies);
        made.copied_from = node->id;
        if (node->work.child != nullptr) adopt_copy(made.work, *node->work.child);
        copies[node.get()] = &made;
    }
    for (const auto& node : copy->nodes) {
        for (Node*& dependency : node->dependencies) dependency = copies.at(dependency);
    }
    return copy;
}

Node& Graph::copy_of(const Node& original) const {
    std::vector<const Graph*> left{this};
    while (!left.empty()) {
        const Graph* graph = left.back();
        left.pop_back();
        for (const auto& node : graph->nodes) {
            if (node->copied_from == original.id) return *node;
            if (node->work.child != nullptr) left.push_back(node->work.child.get());
        }
    }
    throw Error{CUDA_ERROR_INVALID_VALUE};
}

bool Graph::uses_memory_nodes() const {
    return std::ranges::any_of(nodes, [](const auto& node) {
        return node->type() == CU_GRAPH_NODE_TYPE_MEM_ALLOC || node->type() == CU_GRAPH_NODE_TYPE_MEM_FREE;
    });
}

std::vector<Node*> Graph::nodes_named(const CUgraphNode* handles, std::size_t count) const {
    require(handles != nullptr || count == 0, CUDA_ERROR_INVALID_VALUE);
    std::vector<Node*> found;
    for (CUgraphNode handle : std::span(handles, count)) {
        Node& node = Node::of(handle);
        require(node.graph == this && std::ranges::count(found, &node) == 0, CUDA_ERROR_INVALID_VALUE);
        found.push_back(&node);
    }
    return found;
}

std::vector<Node*> Graph::in_order() const {
    std::vector<Node*> ordered;
    std::unordered_set<const Node*> placed;
    const auto is_placed = [&](const Node* node) { return placed.contains(node); };
    while (ordered.size() < nodes.size()) {
        const std::size_t before = ordered.size();
        for (const auto& node : nodes) {
            if (std::ranges::all_of(node->dependencies, is_placed) && placed.insert(node.get()).second)
                ordered.push_back(node.get());
        }
        require(ordered.size() > before, CUDA_ERROR_INVALID_VALUE, "The graph has a cycle");
    }
    return ordered;
}

Node& node_of(CUgraphNode handle, CUgraphNodeType type) {
    require(Node::of(handle).type() == type, CUDA_ERROR_INVALID_VALUE);
    return Node::of(handle);
}

void set_params(Node& node, const CUgraphNodeParams& params) {
    require(node.type() == params.type && params.type < CU_GRAPH_NODE_TYPE_MEM_ALLOC, CUDA_ERROR_INVALID_VALUE);
    node.work =
        params.type == CU_GRAPH_NODE_TYPE_KERNEL ? kernel_work(params.kernel, node.work.attributes) : work_of(params);
}

}  // namespace sim

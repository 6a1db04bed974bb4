// A graph's structure. Every edge is of the default kind.
#include "driver/blocks.hpp"
#include "driver/captures.hpp"
#include "driver/host_thread.hpp"

using namespace sim;

namespace {

// With no list, only the count is given. A longer list is padded with nulls.
void list_nodes(const std::vector<Node*>& nodes, CUgraphNode* list, CUgraphEdgeData* edges, std::size_t* count) {
    require(count != nullptr, CUDA_ERROR_INVALID_VALUE);
    for (std::size_t at = 0; list != nullptr && at < *count; ++at) {
        list[at] = at < nodes.size() ? nodes[at]->handle() : nullptr;
        if (edges != nullptr) edges[at] = {};
    }
    *count = list != nullptr ? std::min(*count, nodes.size()) : nodes.size();
}

template <typename Test>
std::vector<Node*> nodes_where(const Graph& graph, Test test) {
    std::vector<Node*> found;
    for (const auto& node : graph.nodes) {
        if (test(*node)) found.push_back(node.get());
    }
    return found;
}

void change_edges(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to, std::size_t count, bool adds) {
    require(adds || !Graph::of(graph).uses_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
    for (std::size_t at = 0; at < count; ++at) {
        const std::array handles{from[at], to[at]};
        const std::vector<Node*> ends = Graph::of(graph).nodes_named(handles.data(), handles.size());
        std::vector<Node*>& dependencies = ends[1]->dependencies;
        require((std::ranges::count(dependencies, ends[0]) == 0) == adds, CUDA_ERROR_INVALID_VALUE);
        if (adds) {
            dependencies.push_back(ends[0]);
        } else {
            std::erase(dependencies, ends[0]);
        }
    }
}

bool is_being_captured(const Graph& graph) {
    return std::ranges::any_of(machine().captures, [&](const auto& capture) { return &capture->graph == &graph; });
}

struct UserObject : Handled<UserObject, CUuserObject> {
    std::vector<std::shared_ptr<void>> references;  // the program's own; each graph has more
    std::weak_ptr<void> life;
};

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
    API({
        require(graph != nullptr && flags == 0, CUDA_ERROR_INVALID_VALUE);
        *graph = (new Graph)->handle();
    });
}

CUresult cuGraphDestroy(CUgraph handle) {
    API({
        const Graph& graph = Graph::of(handle);
        require(!graph.is_child && !is_being_captured(graph), CUDA_ERROR_INVALID_VALUE);
        delete &graph;
    });
}

CUresult cuGraphClone(CUgraph* clone, CUgraph graph) {
    API({
        require(!Graph::of(graph).uses_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
        *clone = Graph::of(graph).clone().release()->handle();
    });
}

CUresult cuGraphNodeFindInClone(CUgraphNode* found, CUgraphNode original, CUgraph clone) {
    API({ *found = Graph::of(clone).copy_of(Node::of(original)).handle(); });
}

CUresult cuGraphDestroyNode(CUgraphNode handle) {
    API({
        Node* node = &Node::of(handle);
        Graph& graph = *node->graph;
        require(!graph.uses_memory_nodes(), CUDA_ERROR_NOT_SUPPORTED);
        require(!is_being_captured(graph), CUDA_ERROR_INVALID_VALUE);
        for (const auto& other : graph.nodes) std::erase(other->dependencies, node);
        std::erase_if(graph.nodes, [&](const auto& other) { return other.get() == node; });
    });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
    API({ *type = Node::of(node).type(); });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
    API({ list_nodes(nodes_where(Graph::of(graph), [](const Node&) { return true; }), nodes, nullptr, count); });
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* count) {
    const auto is_root = [](const Node& node) { return node.dependencies.empty(); };
    API({ list_nodes(nodes_where(Graph::of(graph), is_root), nodes, nullptr, count); });
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* edges,
                            std::size_t* count) {
    API({
        std::vector<Node*> sources, targets;
        for (const auto& node : Graph::of(graph).nodes) {
            sources.insert(sources.end(), node->dependencies.begin(), node->dependencies.end());
            targets.resize(sources.size(), node.get());
        }
        std::size_t room = *count;
        list_nodes(sources, from, edges, &room);
        list_nodes(targets, to, nullptr, count);
    });
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* edges,
                                       std::size_t* count) {
    API({ list_nodes(Node::of(node).dependencies, nodes, edges, count); });
}

CUresult cuGraphNodeGetDependentNodes_v2(CUgraphNode handle, CUgraphNode* nodes, CUgraphEdgeData* edges,
                                         std::size_t* count) {
    API({
        const Node* node = &Node::of(handle);
        const auto follows = [&](const Node& other) { return std::ranges::count(other.dependencies, node) != 0; };
        list_nodes(nodes_where(*node->graph, follows), nodes, edges, count);
    });
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData*, std::size_t count) {
    API({ change_edges(graph, from, to, count, true); });
}

CUresult cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                      const CUgraphEdgeData*, std::size_t count) {
    API({ change_edges(graph, from, to, count, false); });
}

// Nothing is kept in reserve, and no high-water mark.
CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute which, void* value) {
    API({
        if (which != CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT && which != CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT)
            not_modelled("the high-water mark of graphs' memory");
        cuuint64_t& bytes = *static_cast<cuuint64_t*>(value) = 0;
        for (const auto& [address, block] : all_blocks()) {
            if (block.kind == Block::in_graph && block.is_backed && block.device == &device_of(device))
                bytes += block.size;
        }
    });
}

CUresult cuUserObjectCreate(CUuserObject* handle, void* data, CUhostFn destroy, unsigned references, unsigned) {
    API({
        require(destroy != nullptr && references != 0, CUDA_ERROR_INVALID_VALUE);
        auto* object = new UserObject;
        const std::shared_ptr<void> life(object, [=](UserObject* ended) {
            delete ended;
            run_on_host_thread([=] { destroy(data); });
        });
        object->life = life;
        object->references.resize(references, life);
        *handle = object->handle();
    });
}

CUresult cuUserObjectRetain(CUuserObject handle, unsigned count) {
    API({
        UserObject& object = UserObject::of(handle);
        object.references.resize(object.references.size() + count, object.life.lock());
    });
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
    API({
        UserObject& object = UserObject::of(handle);
        const auto kept_until_done = object.life.lock();
        require(count <= object.references.size(), CUDA_ERROR_INVALID_VALUE);
        object.references.resize(object.references.size() - count);
    });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
    API({
        UserObject& object = UserObject::of(handle);
        const std::size_t moved = flags == CU_GRAPH_USER_OBJECT_MOVE ? count : 0;
        require(count != 0 && moved <= object.references.size(), CUDA_ERROR_INVALID_VALUE);
        Graph::of(graph).user_objects.push_back(object.life.lock());
        object.references.resize(object.references.size() - moved);
    });
}
}

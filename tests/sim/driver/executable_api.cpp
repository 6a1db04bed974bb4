// Instantiating, updating and launching graphs.
#include "driver/graph.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

CUgraphExec instantiate(CUgraph handle, cuuint64_t flags) {
    healthy_context();
    const Graph& graph = Graph::of(handle);
    graph.in_order();
    auto* executable = new Executable;
    executable->graph = graph.clone();
    executable->flags = flags;
    return executable->handle();
}

std::vector<std::size_t> dependency_places(const Node& node, const std::map<const Node*, std::size_t>& places) {
    std::vector<std::size_t> found;
    found.reserve(node.dependencies.size());
    for (const Node* dependency : node.dependencies) found.push_back(places.at(dependency));
    return found;
}

// Nodes are paired in the order of their creation.
CUgraphExecUpdateResultInfo compare(const Graph& old, const Graph& wanted) {
    if (old.nodes.size() != wanted.nodes.size()) return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    std::map<const Node*, std::size_t> places;
    for (std::size_t at = 0; at < old.nodes.size(); ++at)
        places[old.nodes[at].get()] = places[wanted.nodes[at].get()] = at;
    for (std::size_t at = 0; at < old.nodes.size(); ++at) {
        const Node& before = *old.nodes[at];
        Node& after = *wanted.nodes[at];
        if (dependency_places(before, places) != dependency_places(after, places))
            return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, after.handle()};
        if (before.type() != after.type()) return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, after.handle()};
        if (before.work.child == nullptr) continue;
        const auto inner = compare(*before.work.child, *after.work.child);
        if (inner.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return inner;
    }
    return {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

// The nodes still answer to those of the graph that was instantiated.
void update(Graph& old, const Graph& wanted) {
    old.user_objects = wanted.user_objects;
    for (std::size_t at = 0; at < old.nodes.size(); ++at) {
        Work& work = old.nodes[at]->work;
        if (work.child != nullptr) {
            update(*work.child, *wanted.nodes[at]->work.child);
        } else {
            work = wanted.nodes[at]->work;
        }
    }
}

bool& is_enabled(CUgraphExec executable, CUgraphNode node) {
    require(Node::of(node).type() <= CU_GRAPH_NODE_TYPE_MEMSET, CUDA_ERROR_INVALID_VALUE);
    return Executable::of(executable).graph->copy_of(Node::of(node)).is_enabled;
}

}  // namespace

extern "C" {

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
    API({
        require((flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD) == 0, CUDA_ERROR_INVALID_VALUE);
        *executable = instantiate(graph, flags);
    });
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* params) {
    API({
        params->hErrNode_out = nullptr;
        params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
        *executable = instantiate(graph, params->flags & ~cuuint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD});
        params->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
    });
}

CUresult cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t* flags) {
    API({ *flags = Executable::of(executable).flags; });
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
    API({
        Graph& old = *Executable::of(executable).graph;
        *info = compare(old, Graph::of(graph));
        require(info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
        update(old, Graph::of(graph));
    });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
    API({ is_enabled(executable, node) = enabled != 0; });
}

CUresult cuGraphNodeGetEnabled(CUgraphExec executable, CUgraphNode node, unsigned* enabled) {
    API({ *enabled = static_cast<unsigned>(is_enabled(executable, node)); });
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream handle) {
    API({
        const StreamPointer stream = stream_of(handle);
        forbid_capturing(*stream);
        enqueue(stream, {.after = {Executable::of(executable).last_launch}});
    });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    API({ launch(Executable::of(executable), stream_of(stream)); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    API({ delete &Executable::of(executable); });
}
}

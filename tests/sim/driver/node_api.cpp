// Adding nodes, and their parameters. Each typed call is the general one with its parameters wrapped.
#include <bit>

#include "driver/launches.hpp"

using namespace sim;

namespace {

using Params = CUgraphNodeParams;

Params wrap(const CUDA_KERNEL_NODE_PARAMS* node) {
    return {.type = CU_GRAPH_NODE_TYPE_KERNEL, .kernel = std::bit_cast<CUDA_KERNEL_NODE_PARAMS_v3>(*node)};
}

Params wrap(const CUDA_KERNEL_NODE_PARAMS_v1* node) {
    Params params{.type = CU_GRAPH_NODE_TYPE_KERNEL, .kernel = {}};
    std::memcpy(&params.kernel, node, sizeof *node);
    return params;
}

Params wrap(const CUDA_MEMCPY3D* copy) { return {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .memcpy = {.copyParams = *copy}}; }

Params wrap(const CUDA_MEMSET_NODE_PARAMS* fill) {
    return {.type = CU_GRAPH_NODE_TYPE_MEMSET,
            .memset = {fill->dst, fill->pitch, fill->value, fill->elementSize, fill->width, fill->height}};
}

Params wrap(const CUDA_HOST_NODE_PARAMS* host) {
    return {.type = CU_GRAPH_NODE_TYPE_HOST, .host = {host->fn, host->userData}};
}

Params wrap(CUgraph child) { return {.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph = {child}}; }
Params recording(CUevent event) { return {.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .eventRecord = {event}}; }
Params awaiting(CUevent event) { return {.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .eventWait = {event}}; }

// Returns the parameters as the node has them.
const Params& add(CUgraphNode* handle, CUgraph graph_handle, const CUgraphNode* after, std::size_t count,
                  const Params& params) {
    Graph& graph = Graph::of(graph_handle);
    std::vector<Node*> dependencies = graph.nodes_named(after, count);
    Node& node = graph.add(work_of(params), std::move(dependencies));
    *handle = node.handle();
    return node.work.params;
}

void set(CUgraphNode node, const Params& params) { set_params(Node::of(node), params); }

void set(CUgraphExec executable, CUgraphNode node, const Params& params) {
    set_params(Executable::of(executable).graph->copy_of(Node::of(node)), params);
}

// Each typed structure is the start of its member of the general one.
template <typename Typed>
void get(CUgraphNode node, CUgraphNodeType type, Typed* typed) {
    require(typed != nullptr, CUDA_ERROR_INVALID_VALUE);
    std::memcpy(typed, &node_of(node, type).work.params.reserved1, sizeof(Typed));
}

}  // namespace

#define PLACE CUgraphNode *node, CUgraph graph, const CUgraphNode *after, std::size_t count
#define ADD(...) API({ add(node, graph, after, count, __VA_ARGS__); })

extern "C" {

CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, const CUgraphEdgeData*,
                           std::size_t count, Params* params) {
    API({
        const Params& added = add(node, graph, after, count, *params);
        if (added.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) params->alloc.dptr = added.alloc.dptr;
    });
}

CUresult cuGraphAddMemAllocNode(PLACE, CUDA_MEM_ALLOC_NODE_PARAMS* params) {
    API({
        const Params wrapped{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                             .alloc = std::bit_cast<CUDA_MEM_ALLOC_NODE_PARAMS_v2>(*params)};
        params->dptr = add(node, graph, after, count, wrapped).alloc.dptr;
    });
}

CUresult cuGraphAddKernelNode_v2(PLACE, const CUDA_KERNEL_NODE_PARAMS* params) { ADD(wrap(params)); }
CUresult cuGraphAddMemcpyNode(PLACE, const CUDA_MEMCPY3D* params, CUcontext) { ADD(wrap(params)); }
CUresult cuGraphAddMemsetNode(PLACE, const CUDA_MEMSET_NODE_PARAMS* params, CUcontext) { ADD(wrap(params)); }
CUresult cuGraphAddHostNode(PLACE, const CUDA_HOST_NODE_PARAMS* params) { ADD(wrap(params)); }
CUresult cuGraphAddChildGraphNode(PLACE, CUgraph child) { ADD(wrap(child)); }
CUresult cuGraphAddEmptyNode(PLACE) { ADD({CU_GRAPH_NODE_TYPE_EMPTY}); }
CUresult cuGraphAddEventRecordNode(PLACE, CUevent event) { ADD(recording(event)); }
CUresult cuGraphAddEventWaitNode(PLACE, CUevent event) { ADD(awaiting(event)); }
CUresult cuGraphAddMemFreeNode(PLACE, CUdeviceptr address) {
    ADD({.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {address}});
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* params) {
    API({ *params = node_of(node, CU_GRAPH_NODE_TYPE_MEMCPY).work.params.memcpy.copyParams; });
}

#define GETTER(name, Type, kind)                                \
    CUresult cuGraph##name(CUgraphNode node, Type result) {     \
        API({ get(node, CU_GRAPH_NODE_TYPE_##kind, result); }); \
    }

GETTER(KernelNodeGetParams_v2, CUDA_KERNEL_NODE_PARAMS*, KERNEL)
GETTER(MemsetNodeGetParams, CUDA_MEMSET_NODE_PARAMS*, MEMSET)
GETTER(HostNodeGetParams, CUDA_HOST_NODE_PARAMS*, HOST)
GETTER(ChildGraphNodeGetGraph, CUgraph*, GRAPH)
GETTER(EventRecordNodeGetEvent, CUevent*, EVENT_RECORD)
GETTER(EventWaitNodeGetEvent, CUevent*, WAIT_EVENT)
GETTER(MemAllocNodeGetParams, CUDA_MEM_ALLOC_NODE_PARAMS*, MEM_ALLOC)
GETTER(MemFreeNodeGetParams, CUdeviceptr*, MEM_FREE)

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode handle, CUkernelNodeAttrID which,
                                       const CUkernelNodeAttrValue* value) {
    API({
        Work& work = node_of(handle, CU_GRAPH_NODE_TYPE_KERNEL).work;
        std::vector<CUlaunchAttribute> attributes = work.attributes;
        std::erase_if(attributes, [&](const CUlaunchAttribute& old) { return old.id == which; });
        attributes.push_back({.id = which, .value = *value});
        work = kernel_work(work.params.kernel, std::move(attributes));
    });
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode handle, CUkernelNodeAttrID which, CUkernelNodeAttrValue* value) {
    API({
        *value = {};
        for (const CUlaunchAttribute& attribute : node_of(handle, CU_GRAPH_NODE_TYPE_KERNEL).work.attributes) {
            if (attribute.id == which) *value = attribute.value;
        }
    });
}

#define SETTERS(name, Type, wrapped)                                                    \
    CUresult cuGraph##name(CUgraphNode node, Type params) {                             \
        API({ set(node, wrapped); });                                                   \
    }                                                                                   \
    CUresult cuGraphExec##name(CUgraphExec executable, CUgraphNode node, Type params) { \
        API({ set(executable, node, wrapped); });                                       \
    }

SETTERS(NodeSetParams, Params*, *params)
SETTERS(KernelNodeSetParams_v2, const CUDA_KERNEL_NODE_PARAMS*, wrap(params))
SETTERS(HostNodeSetParams, const CUDA_HOST_NODE_PARAMS*, wrap(params))
SETTERS(EventRecordNodeSetEvent, CUevent, recording(params))
SETTERS(EventWaitNodeSetEvent, CUevent, awaiting(params))

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* params) {
    API({ set(node, wrap(params)); });
}
CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* params) {
    API({ set(node, wrap(params)); });
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D* params,
                                        CUcontext) {
    API({ set(executable, node, wrap(params)); });
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* params,
                                        CUcontext) {
    API({ set(executable, node, wrap(params)); });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child) {
    API({ set(executable, node, wrap(child)); });
}

// Before CUDA 12 a kernel node could not name a CUkernel or a context.
#undef cuGraphAddKernelNode
#undef cuGraphKernelNodeGetParams
#undef cuGraphKernelNodeSetParams
#undef cuGraphExecKernelNodeSetParams

CUresult cuGraphAddKernelNode(PLACE, const CUDA_KERNEL_NODE_PARAMS_v1* params) { ADD(wrap(params)); }
SETTERS(KernelNodeSetParams, const CUDA_KERNEL_NODE_PARAMS_v1*, wrap(params))

GETTER(KernelNodeGetParams, CUDA_KERNEL_NODE_PARAMS_v1*, KERNEL)
}

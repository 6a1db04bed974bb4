// Graphs as wholes, and their edges.
#include "runtime/runtime.hpp"

using namespace sim;

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) { FORWARD(cuGraphCreate, graph, flags); }
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { FORWARD(cuGraphDestroy, graph); }
cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) { FORWARD(cuGraphClone, clone, graph); }
cudaError_t cudaGraphDestroyNode(cudaGraphNode_t node) { FORWARD(cuGraphDestroyNode, node); }
cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t* found, cudaGraphNode_t node, cudaGraph_t clone) {
    FORWARD(cuGraphNodeFindInClone, found, node, clone);
}
cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
    FORWARD(cuGraphNodeGetType, node, as<CUgraphNodeType>(type));
}
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
    FORWARD(cuGraphGetNodes, graph, nodes, count);
}
cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
    FORWARD(cuGraphGetRootNodes, graph, nodes, count);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
    FORWARD(cuGraphInstantiateWithFlags, executable, graph, flags);
}
cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
    FORWARD(cuGraphUpload, executable, stream);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    FORWARD(cuGraphLaunch, executable, stream);
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { FORWARD(cuGraphExecDestroy, executable); }
cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned enabled) {
    FORWARD(cuGraphNodeSetEnabled, executable, node, enabled);
}
cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned* enabled) {
    FORWARD(cuGraphNodeGetEnabled, executable, node, enabled);
}
cudaError_t cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType which, void* value) {
    FORWARD(cuDeviceGetGraphMemAttribute, device, static_cast<CUgraphMem_attribute>(which), value);
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* data, cudaHostFn_t destroy, unsigned references,
                                 unsigned flags) {
    FORWARD(cuUserObjectCreate, object, data, destroy, references, flags);
}
cudaError_t cudaUserObjectRetain(cudaUserObject_t object, unsigned count) {
    FORWARD(cuUserObjectRetain, object, count);
}
cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
    FORWARD(cuUserObjectRelease, object, count);
}
cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags) {
    FORWARD(cuGraphRetainUserObject, graph, object, count, flags);
}

#if CUDART_VERSION >= 12030
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(executable, graph, flags);
}
cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* executable, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* params) {
    FORWARD(cuGraphInstantiateWithParams, executable, graph, as<CUDA_GRAPH_INSTANTIATE_PARAMS>(params));
}
cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long* flags) {
    FORWARD(cuGraphExecGetFlags, executable, as<cuuint64_t>(flags));
}
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* info) {
    FORWARD(cuGraphExecUpdate, executable, graph, as<CUgraphExecUpdateResultInfo>(info));
}

cudaError_t NEWER_FORM(cudaGraphAddDependencies)(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                 const cudaGraphNode_t* to, const cudaGraphEdgeData* edges,
                                                 std::size_t count) {
    FORWARD_AT(12030, cuGraphAddDependencies_v2, graph, from, to, as<const CUgraphEdgeData>(edges), count);
}
cudaError_t NEWER_FORM(cudaGraphRemoveDependencies)(cudaGraph_t graph, const cudaGraphNode_t* from,
                                                    const cudaGraphNode_t* to, const cudaGraphEdgeData* edges,
                                                    std::size_t count) {
    FORWARD_AT(12030, cuGraphRemoveDependencies_v2, graph, from, to, as<const CUgraphEdgeData>(edges), count);
}
cudaError_t NEWER_FORM(cudaGraphGetEdges)(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                                          cudaGraphEdgeData* edges, std::size_t* count) {
    FORWARD_AT(12030, cuGraphGetEdges_v2, graph, from, to, as<CUgraphEdgeData>(edges), count);
}
cudaError_t NEWER_FORM(cudaGraphNodeGetDependencies)(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                                     cudaGraphEdgeData* edges, std::size_t* count) {
    FORWARD_AT(12030, cuGraphNodeGetDependencies_v2, node, nodes, as<CUgraphEdgeData>(edges), count);
}
cudaError_t NEWER_FORM(cudaGraphNodeGetDependentNodes)(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                                       cudaGraphEdgeData* edges, std::size_t* count) {
    FORWARD_AT(12030, cuGraphNodeGetDependentNodes_v2, node, nodes, as<CUgraphEdgeData>(edges), count);
}
#else
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, cudaGraphNode_t*, char*, std::size_t) {
    return cudaGraphInstantiateWithFlags(executable, graph, 0);
}
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphNode_t* node,
                                cudaGraphExecUpdateResult* result) {
    FORWARD(cuGraphExecUpdate, executable, graph, node, as<CUgraphExecUpdateResult>(result));
}
#endif

#if CUDART_VERSION < 13000
cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     std::size_t count) {
    FORWARD_AT(10000, cuGraphAddDependencies, graph, from, to, count);
}
cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                        std::size_t count) {
    FORWARD_AT(10000, cuGraphRemoveDependencies, graph, from, to, count);
}
cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to, std::size_t* count) {
    FORWARD_AT(10000, cuGraphGetEdges, graph, from, to, count);
}
cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes, std::size_t* count) {
    FORWARD_AT(10000, cuGraphNodeGetDependencies, node, nodes, count);
}
cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes, std::size_t* count) {
    FORWARD_AT(10000, cuGraphNodeGetDependentNodes, node, nodes, count);
}
#endif
}

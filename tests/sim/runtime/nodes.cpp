// Adding a graph's nodes, and their parameters.
#include <memory>

#include "runtime/runtime.hpp"

using namespace sim;

namespace {

// Lends a temporary to a call that wants a pointer.
template <typename T>
T* lend(T&& value) {
    return std::addressof(value);
}

template <typename Node = CUDA_KERNEL_NODE_PARAMS, typename Params>
Node kernel_node(const Params& params) {
    return {function_for(params.func), params.gridDim.x,  params.gridDim.y,      params.gridDim.z,    params.blockDim.x,
            params.blockDim.y,         params.blockDim.z, params.sharedMemBytes, params.kernelParams, params.extra};
}

CUDA_MEMCPY3D linear_copy(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
    return for_driver({.srcPtr = {const_cast<void*>(from)}, .dstPtr = {to}, .extent = {size, 1, 1}, .kind = kind});
}

CUcontext node_context() {
    CUcontext context = nullptr;
    check(DRIVER(cuCtxGetCurrent)(&context));
    return context;
}

cudaPitchedPtr pitched(CUmemorytype type, const void* host, CUdeviceptr device, std::size_t pitch, std::size_t rows) {
    if (type == CU_MEMORYTYPE_ARRAY) throw Failure{cudaErrorNotSupported};
    return {type == CU_MEMORYTYPE_HOST ? const_cast<void*>(host) : reinterpret_cast<void*>(device), pitch, pitch, rows};
}

#if CUDART_VERSION >= 12020
// The other kinds are laid out as the driver's.
CUgraphNodeParams any_node(const cudaGraphNodeParams& params) {
    CUgraphNodeParams node{};
    std::memcpy(&node, static_cast<const void*>(&params), sizeof node);
    if (params.type == cudaGraphNodeTypeKernel) node.kernel = kernel_node<CUDA_KERNEL_NODE_PARAMS_v3>(params.kernel);
    if (params.type == cudaGraphNodeTypeMemcpy)
        node.memcpy = {0, 0, node_context(), for_driver(params.memcpy.copyParams)};
    return node;
}

template <typename Add>
void add_any_node(cudaGraphNodeParams& params, Add add) {
    CUgraphNodeParams node = any_node(params);
    check(add(&node));
    if (params.type == cudaGraphNodeTypeMemAlloc) params.alloc.dptr = reinterpret_cast<void*>(node.alloc.dptr);
}
#endif

}  // namespace

// The three calls for one kind of node: to add it, to change it, and to change it in an instantiated graph.
#define PLACE cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, std::size_t count

#define NODE_CALLS(kind, setter, Type, converted)                                                                  \
    cudaError_t cudaGraphAdd##kind##Node(PLACE, Type params) {                                                     \
        FORWARD(cuGraphAdd##kind##Node, node, graph, after, count, converted);                                     \
    }                                                                                                              \
    cudaError_t cudaGraph##kind##Node##setter(cudaGraphNode_t node, Type params) {                                 \
        FORWARD(cuGraph##kind##Node##setter, node, converted);                                                     \
    }                                                                                                              \
    cudaError_t cudaGraphExec##kind##Node##setter(cudaGraphExec_t executable, cudaGraphNode_t node, Type params) { \
        FORWARD(cuGraphExec##kind##Node##setter, executable, node, converted);                                     \
    }

// The same for copies and fills, which have several forms and a context.
#define MEMORY_NODE_CALLS(kind, form, converted, ...)                                                      \
    cudaError_t cudaGraphAdd##kind##Node##form(PLACE, __VA_ARGS__) {                                       \
        FORWARD(cuGraphAdd##kind##Node, node, graph, after, count, converted, node_context());             \
    }                                                                                                      \
    cudaError_t cudaGraph##kind##NodeSetParams##form(cudaGraphNode_t node, __VA_ARGS__) {                  \
        FORWARD(cuGraph##kind##NodeSetParams, node, converted);                                            \
    }                                                                                                      \
    cudaError_t cudaGraphExec##kind##NodeSetParams##form(cudaGraphExec_t executable, cudaGraphNode_t node, \
                                                         __VA_ARGS__) {                                    \
        FORWARD(cuGraphExec##kind##NodeSetParams, executable, node, converted, node_context());            \
    }

extern "C" {

NODE_CALLS(Kernel, SetParams, const cudaKernelNodeParams*, lend(kernel_node(*params)))
NODE_CALLS(Host, SetParams, const cudaHostNodeParams*, as<const CUDA_HOST_NODE_PARAMS>(params))
NODE_CALLS(EventRecord, SetEvent, cudaEvent_t, params)
NODE_CALLS(EventWait, SetEvent, cudaEvent_t, params)

MEMORY_NODE_CALLS(Memset, , as<const CUDA_MEMSET_NODE_PARAMS>(params), const cudaMemsetParams* params)
MEMORY_NODE_CALLS(Memcpy, , lend(for_driver(*params)), const cudaMemcpy3DParms* params)
MEMORY_NODE_CALLS(Memcpy, 1D, lend(linear_copy(to, from, size, kind)), void* to, const void* from, std::size_t size,
                  cudaMemcpyKind kind)
MEMORY_NODE_CALLS(Memcpy, ToSymbol, lend(linear_copy(address_in_symbol(symbol, offset, size), from, size, kind)),
                  const void* symbol, const void* from, std::size_t size, std::size_t offset, cudaMemcpyKind kind)
MEMORY_NODE_CALLS(Memcpy, FromSymbol, lend(linear_copy(to, address_in_symbol(symbol, offset, size), size, kind)),
                  void* to, const void* symbol, std::size_t size, std::size_t offset, cudaMemcpyKind kind)

cudaError_t cudaGraphAddEmptyNode(PLACE) { FORWARD(cuGraphAddEmptyNode, node, graph, after, count); }
cudaError_t cudaGraphAddChildGraphNode(PLACE, cudaGraph_t child) {
    FORWARD(cuGraphAddChildGraphNode, node, graph, after, count, child);
}
cudaError_t cudaGraphAddMemAllocNode(PLACE, cudaMemAllocNodeParams* params) {
    FORWARD(cuGraphAddMemAllocNode, node, graph, after, count, as<CUDA_MEM_ALLOC_NODE_PARAMS>(params));
}
cudaError_t cudaGraphAddMemFreeNode(PLACE, void* pointer) {
    FORWARD(cuGraphAddMemFreeNode, node, graph, after, count, address_of(pointer));
}
cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraph_t child) {
    FORWARD(cuGraphExecChildGraphNodeSetParams, executable, node, child);
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* child) {
    FORWARD(cuGraphChildGraphNodeGetGraph, node, child);
}
cudaError_t cudaGraphEventRecordNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
    FORWARD(cuGraphEventRecordNodeGetEvent, node, event);
}
cudaError_t cudaGraphEventWaitNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
    FORWARD(cuGraphEventWaitNodeGetEvent, node, event);
}
cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, cudaHostNodeParams* params) {
    FORWARD(cuGraphHostNodeGetParams, node, as<CUDA_HOST_NODE_PARAMS>(params));
}
cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* params) {
    FORWARD(cuGraphMemsetNodeGetParams, node, as<CUDA_MEMSET_NODE_PARAMS>(params));
}
cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node, cudaMemAllocNodeParams* params) {
    FORWARD(cuGraphMemAllocNodeGetParams, node, as<CUDA_MEM_ALLOC_NODE_PARAMS>(params));
}
cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* pointer) {
    FORWARD(cuGraphMemFreeNodeGetParams, node, as<CUdeviceptr>(pointer));
}
cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t node, cudaKernelNodeAttrID which,
                                            const cudaKernelNodeAttrValue* value) {
    FORWARD(cuGraphKernelNodeSetAttribute, node, static_cast<CUkernelNodeAttrID>(which),
            as<const CUkernelNodeAttrValue>(value));
}
cudaError_t cudaGraphKernelNodeGetAttribute(cudaGraphNode_t node, cudaKernelNodeAttrID which,
                                            cudaKernelNodeAttrValue* value) {
    FORWARD(cuGraphKernelNodeGetAttribute, node, static_cast<CUkernelNodeAttrID>(which),
            as<CUkernelNodeAttrValue>(value));
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* params) {
    WITH_CONTEXT({
        CUDA_KERNEL_NODE_PARAMS found{};
        check(DRIVER(cuGraphKernelNodeGetParams)(node, &found));
        *params = {const_cast<void*>(kernel_for(found.func)),
                   {found.gridDimX, found.gridDimY, found.gridDimZ},
                   {found.blockDimX, found.blockDimY, found.blockDimZ},
                   found.sharedMemBytes,
                   found.kernelParams,
                   found.extra};
    });
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* params) {
    WITH_CONTEXT({
        CUDA_MEMCPY3D copy{};
        check(DRIVER(cuGraphMemcpyNodeGetParams)(node, &copy));
        *params = {.srcPos = {copy.srcXInBytes, copy.srcY, copy.srcZ},
                   .srcPtr = pitched(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcPitch, copy.srcHeight),
                   .dstPos = {copy.dstXInBytes, copy.dstY, copy.dstZ},
                   .dstPtr = pitched(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstPitch, copy.dstHeight),
                   .extent = {copy.WidthInBytes, copy.Height, copy.Depth},
                   .kind = cudaMemcpyDefault};
    });
}

#if CUDART_VERSION >= 12030
cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* params) {
    FORWARD(cuGraphNodeSetParams, node, lend(any_node(*params)));
}
cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node, cudaGraphNodeParams* params) {
    FORWARD(cuGraphExecNodeSetParams, executable, node, lend(any_node(*params)));
}

cudaError_t NEWER_FORM(cudaGraphAddNode)(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                         const cudaGraphEdgeData* edges, std::size_t count,
                                         cudaGraphNodeParams* params) {
    const auto add = [&](CUgraphNodeParams* converted) {
        return DRIVER_AT(12030, cuGraphAddNode_v2)(node, graph, after, as<const CUgraphEdgeData>(edges), count,
                                                   converted);
    };
    WITH_CONTEXT({ add_any_node(*params, add); });
}

#if CUDART_VERSION < 13000
cudaError_t cudaGraphAddNode(PLACE, cudaGraphNodeParams* params) {
    const auto add = [&](CUgraphNodeParams* converted) {
        return DRIVER_AT(12020, cuGraphAddNode)(node, graph, after, count, converted);
    };
    WITH_CONTEXT({ add_any_node(*params, add); });
}
#endif
#endif
}

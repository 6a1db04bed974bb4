// A healthy program that builds a graph node by node and changes it. It compiles against CUDA 11, 12 and 13.
#include <cuda_runtime_api.h>

#include <array>

#include "check.hpp"
#include "ptx.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): what nvcc's code would call
extern "C" void** __cudaRegisterFatBinary(const void*);
extern "C" void __cudaRegisterFunction(void**, const void*, char*, const char*, int, void*, void*, void*, void*, int*);
// NOLINTEND(bugprone-reserved-identifier)

#if CUDART_VERSION >= 13000
#define NO_EDGE_DATA nullptr,
#else
#define NO_EDGE_DATA
#endif

namespace {

char kernel;
int* copied;  // pinned
int seen;

void look(void*) { seen = *copied; }

int replay(cudaGraphExec_t executable) {
    CHECK(cudaGraphLaunch(executable, nullptr));
    CHECK(cudaStreamSynchronize(nullptr));
    return seen;
}

cudaError_t update(cudaGraphExec_t executable, cudaGraph_t graph) {
#if CUDART_VERSION >= 12000
    cudaGraphExecUpdateResultInfo info{};
    return cudaGraphExecUpdate(executable, graph, &info);
#else
    cudaGraphNode_t node = nullptr;
    cudaGraphExecUpdateResult result{};
    return cudaGraphExecUpdate(executable, graph, &node, &result);
#endif
}

cudaGraph_t graph_of_one_kernel() {
    cudaGraph_t graph = nullptr;
    cudaGraphNode_t node = nullptr;
    cudaKernelNodeParams params{&kernel, dim3(3), dim3(32), 0, nullptr, nullptr};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params));
    params = {};
    CHECK(cudaGraphKernelNodeGetParams(node, &params));
    EXPECT(params.func == &kernel && params.gridDim.x == 3);
    return graph;
}

void expect_nodes(cudaGraph_t graph, std::size_t count) {
    std::array<cudaGraphNode_t, 8> nodes{};
    std::size_t found = nodes.size();
    cudaGraphNodeType type{};
    CHECK(cudaGraphGetNodes(graph, nodes.data(), &found));
    CHECK(cudaGraphNodeGetType(nodes[0], &type));
    EXPECT(found == count && type == cudaGraphNodeTypeKernel && nodes[count] == nullptr);
}

void capture_into_a_graph() {
    cudaGraph_t graph = graph_of_one_kernel();
#if CUDART_VERSION >= 12030
    cudaGraphNode_t root = nullptr, added = nullptr;
    std::size_t count = 1;
    CHECK(cudaGraphGetRootNodes(graph, &root, &count));
    CHECK(cudaStreamBeginCaptureToGraph(cudaStreamPerThread, graph, &root, nullptr, 1, cudaStreamCaptureModeGlobal));
    CHECK(cudaLaunchKernel(&kernel, dim3(1), dim3(1), nullptr, 0, cudaStreamPerThread));
    CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    cudaGraphNodeParams params{};
    params.type = cudaGraphNodeTypeEmpty;
    CHECK(cudaGraphAddNode(&added, graph, &root, NO_EDGE_DATA 1, &params));
    CHECK(cudaGraphNodeGetDependentNodes(root, nullptr, NO_EDGE_DATA & count));
    EXPECT(count == 2);
#endif
    expect_nodes(graph, CUDART_VERSION >= 12030 ? 3 : 1);
}

}  // namespace

int main() {
    __cudaRegisterFunction(__cudaRegisterFatBinary(ptx), &kernel, nullptr, "bystander", 0, nullptr, nullptr, nullptr,
                           nullptr, nullptr);
    cudaMemsetParams filling{nullptr, 0, 11, 4, 1, 1};
    cudaEvent_t done = nullptr;
    CHECK(cudaMalloc(&filling.dst, 4));
    CHECK(cudaMallocHost(reinterpret_cast<void**>(&copied), 4));
    CHECK(cudaEventCreate(&done));

    // Added against the order in which they must run: child, fill, copy, host, record; and an idle branch.
    cudaGraph_t graph = nullptr, inner = graph_of_one_kernel();
    std::array<cudaGraphNode_t, 5> chain{};
    auto& [child, fill, copy, host, record] = chain;
    cudaGraphNode_t branch = nullptr;
    const cudaHostNodeParams looking{look, nullptr};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddEventRecordNode(&record, graph, nullptr, 0, done));
    CHECK(cudaGraphAddHostNode(&host, graph, nullptr, 0, &looking));
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, copied, filling.dst, 4, cudaMemcpyDeviceToHost));
    CHECK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling));
    CHECK(cudaGraphAddChildGraphNode(&child, graph, nullptr, 0, inner));
    CHECK(cudaGraphAddEmptyNode(&branch, graph, &child, 1));
    CHECK(cudaGraphAddDependencies(graph, chain.data(), &chain[1], NO_EDGE_DATA 4));
    CHECK(cudaGraphDestroy(inner));
    CHECK(cudaGraphChildGraphNodeGetGraph(child, &inner));
    expect_nodes(inner, 1);
    std::size_t edges = 0;
    CHECK(cudaGraphGetEdges(graph, nullptr, nullptr, NO_EDGE_DATA & edges));
    EXPECT(edges == 5);

    cudaGraphExec_t executable = nullptr;
    CHECK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CHECK(cudaGraphUpload(executable, nullptr));
    CHECK(cudaGraphLaunch(executable, nullptr));
    CHECK(cudaEventSynchronize(done));
    EXPECT(seen == 11);

    filling.value = 12;
    CHECK(cudaGraphMemsetNodeSetParams(fill, &filling));
    EXPECT(replay(executable) == 11);
    cudaGraph_t clone = nullptr;
    CHECK(cudaGraphClone(&clone, graph));
    CHECK(update(executable, clone));
    EXPECT(replay(executable) == 12);
    filling.value = 13;
    CHECK(cudaGraphExecMemsetNodeSetParams(executable, fill, &filling));
    CHECK(cudaGraphNodeSetEnabled(executable, copy, 0));
    EXPECT(replay(executable) == 12);
    CHECK(cudaGraphNodeSetEnabled(executable, copy, 1));
    EXPECT(replay(executable) == 13);

    // As XLA does, it falls back to a new instantiation when an update is refused.
    CHECK(cudaGraphNodeFindInClone(&branch, branch, clone));
    CHECK(cudaGraphDestroyNode(branch));
    EXPECT(update(executable, clone) == cudaErrorGraphExecUpdateFailure);
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphInstantiateWithFlags(&executable, clone, 0));
    EXPECT(replay(executable) == 12);
    capture_into_a_graph();
}

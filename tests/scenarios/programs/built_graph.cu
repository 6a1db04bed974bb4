// built_graph CASE: graphs that are made or changed node by node.
#include <string>

#include "check.hpp"

__global__ void encode() {}
__global__ void decode() {}
__global__ void replacement() {}

cudaKernelNodeParams node_for(void (*kernel)()) { return {reinterpret_cast<void*>(kernel), 1, 1, 0, nullptr, nullptr}; }

int main(int, char** arguments) {
    const std::string which = arguments[1];
    const cudaKernelNodeParams first = node_for(encode), second = node_for(decode), other = node_for(replacement);
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr, inner = nullptr;
    cudaGraphNode_t head = nullptr, tail = nullptr;
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaStreamCreate(&stream) || cudaGraphCreate(&graph, 0) || cudaGraphCreate(&inner, 0));
    if (which == "extended-capture") {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        encode<<<1, 1, 0, stream>>>();
        CHECK(cudaStreamEndCapture(stream, &graph));
    } else if (which != "one-node") {
        CHECK(cudaGraphAddKernelNode(&head, graph, nullptr, 0, &first));  // <- encode
    }
    CHECK(cudaGraphAddKernelNode(&tail, which == "child" ? inner : graph, nullptr, 0, &second));  // <- decode
    if (which == "child") CHECK(cudaGraphAddChildGraphNode(&tail, graph, &head, 1, inner));
    if (which == "clone") CHECK(cudaGraphClone(&graph, graph));
    if (which == "changed") CHECK(cudaGraphKernelNodeSetParams(tail, &other));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));  // <- instantiate
    if (which == "changed-later") CHECK(cudaGraphExecKernelNodeSetParams(executable, tail, &other));
    CHECK(cudaGraphLaunch(executable, stream));  // <- replay
    CHECK(cudaStreamSynchronize(stream));
}

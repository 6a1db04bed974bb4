// Frees a buffer that one node of a graph still uses. argv[1] says how the graph is made, or changed afterwards.
#include <string_view>

struct Span {
    float* first;
    int count;
};

__global__ void clear(Span span) { span.first[0] = 0; }
__global__ void square(float* data) { data[0] *= data[0]; }

cudaGraphNode_t add_square(cudaGraph_t graph, const cudaKernelNodeParams& node) {
    cudaGraphNode_t added = nullptr;
    cudaGraphAddKernelNode(&added, graph, nullptr, 0, &node);  // <- added
    return added;
}

int main(int, char** words) {
    const std::string_view how = words[1];
    float *kept = nullptr, *freed = nullptr;
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    cudaMalloc(&kept, 64);
    cudaMalloc(&freed, 64);
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    clear<<<1, 1, 0, stream>>>({how == "struct" ? freed : kept, 16});  // <- struct
    square<<<1, 1, 0, stream>>>(kept);
    if (how == "captured") square<<<2, 8, 0, stream>>>(freed);  // <- captured
    cudaStreamEndCapture(stream, &graph);

    void* argument = &freed;
    const cudaKernelNodeParams given{reinterpret_cast<void*>(square), 1, 1, 0, &argument};
    cudaGraphNode_t node = how == "added" || how.substr(0, 7) == "changed" ? add_square(graph, given) : nullptr;
    argument = &kept;
    if (how == "changed-before") cudaGraphKernelNodeSetParams(node, &given);
    cudaGraphInstantiate(&replay, graph);
    if (how == "changed-after") cudaGraphExecKernelNodeSetParams(replay, node, &given);
    cudaFree(freed);  // <- free
    cudaGraphLaunch(replay, stream);
    return cudaStreamSynchronize(stream) != cudaSuccess ? 1 : 0;
}

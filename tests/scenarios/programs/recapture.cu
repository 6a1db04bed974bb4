// Captures a graph again, as CUDA 13.3 can. Nothing else may get into it.
#include <dlfcn.h>

#include "check.hpp"

__global__ void work() {}

int main() {
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamCreate(&stream) || cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    void* found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamBeginRecaptureToGraph");
    const auto again = reinterpret_cast<int (*)(cudaStream_t, int, cudaGraph_t, void*, void*)>(found);
    CHECK(again(stream, cudaStreamCaptureModeGlobal, graph, nullptr, nullptr));
    work<<<1, 1, 0, stream>>>();
    std::size_t nodes = 0;
    CHECK(cudaStreamEndCapture(stream, &graph) || cudaGraphGetNodes(graph, nullptr, &nodes));
    EXPECT(nodes == 1);
}

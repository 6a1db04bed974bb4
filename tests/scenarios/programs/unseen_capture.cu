// Captures by a route that no hook sees, and launches meanwhile in that stream and from another thread.
#include <dlfcn.h>

#include <thread>

#include "check.hpp"

__global__ void work() {}
__global__ void ncclDevKernel_AllReduce() {}

int main() {
    cudaStream_t captured = nullptr, other = nullptr;
    for (cudaStream_t* made : {&captured, &other}) CHECK(cudaStreamCreateWithFlags(made, cudaStreamNonBlocking));
    EXPECT(dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) != nullptr);
    CHECK(reinterpret_cast<int (*)(cudaStream_t, int)>(dlsym(RTLD_NEXT, "cuStreamBeginCapture_v2"))(captured, 0));
    work<<<1, 1, 0, captured>>>();
    ncclDevKernel_AllReduce<<<1, 1, 0, captured>>>();
    work<<<1, 1, 0, captured>>>();
    std::thread([&] {
        work<<<1, 1, 0, other>>>();
        // The shim has put this thread's capture mode back.
        cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
        CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
        EXPECT(mode == cudaStreamCaptureModeGlobal);
    }).join();
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamEndCapture(captured, &graph));
    std::size_t nodes = 0;
    CHECK(cudaGraphGetNodes(graph, nullptr, &nodes));
    EXPECT(nodes == 3);
}

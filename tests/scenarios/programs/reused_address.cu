// reused_address HOW: a kernel gets a valid pointer whose address the program had freed before.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>

#include "check.hpp"

__global__ void scale(float*) {}

constexpr std::size_t size = 1 << 20;

int lend(int borrower) {
    void* memory = nullptr;
    cudaIpcMemHandle_t handle{};
    CHECK(cudaMalloc(&memory, size) || cudaIpcGetMemHandle(&handle, memory));
    EXPECT(write(borrower, &handle, sizeof handle) == sizeof handle);
    return wait(nullptr) < 0 ? 1 : 0;
}

void* from_graph(bool is_captured, cudaStream_t stream) {
    void* memory = nullptr;
    cudaGraph_t graph = nullptr;
    if (is_captured) {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) || cudaMallocAsync(&memory, size, stream));
        CHECK(cudaStreamEndCapture(stream, &graph));
    } else {
        cudaMemAllocNodeParams wanted{};
        wanted.poolProps.allocType = cudaMemAllocationTypePinned;
        wanted.poolProps.location.type = cudaMemLocationTypeDevice;
        wanted.bytesize = size;
        cudaGraphNode_t node = nullptr;
        CHECK(cudaGraphCreate(&graph, 0) || cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &wanted));
        memory = wanted.dptr;
    }
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaGraphInstantiate(&executable, graph, 0) || cudaGraphLaunch(executable, stream));
    return memory;
}

int main(int, char** arguments) {
    const std::string how = arguments[1];
    std::array<int, 2> channel{};
    CHECK(pipe(channel.data()));
    if (how == "ipc" && fork() != 0) return lend(channel[1]);
    void *freed = nullptr, *memory = nullptr;
    cudaStream_t stream = nullptr;
    CHECK(cudaStreamCreate(&stream) || cudaMalloc(&freed, size) || cudaFree(freed));
    if (how == "ipc") {
        cudaIpcMemHandle_t handle{};
        EXPECT(read(channel[0], &handle, sizeof handle) == sizeof handle);
        CHECK(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess));
    } else if (how == "allocation") {
        CHECK(cudaMalloc(&memory, size));
    } else {
        memory = from_graph(how == "captured-node", stream);
    }
    EXPECT(memory == freed);
    scale<<<1, 1, 0, stream>>>(static_cast<float*>(memory));
    CHECK(cudaDeviceSynchronize());
}

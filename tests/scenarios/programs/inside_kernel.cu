// inside_kernel HOW: launches each of its kernels, plainly, as a graph, or in streams of their own.
#include <cassert>
#include <csignal>
#include <cstring>

#include "check.hpp"
#include "inside_kernel.hpp"

__device__ __forceinline__ float row_sum(const float* table, int row) {
    return element(table, row, 0) + 1;  // <- row_sum
}

__device__ __noinline__ float far_away(const float* table, int row) {
    return row_sum(table, row + 7);  // <- far_away
}

__global__ void clear(float* out) { out[threadIdx.x] = 0; }  // <- clear

__global__ void gather(float* out, const float* table) {
    const float sum = row_sum(table, static_cast<int>(threadIdx.x));  // <- gather
    out[threadIdx.x] = sum;
}

__global__ void calls_out(const float* table) {
    __shared__ volatile float kept;
    kept = far_away(table, static_cast<int>(threadIdx.x));  // <- calls_out
    if (kept == 0) __syncthreads();
}

template <typename Number>
__global__ void count(Number* total) {
    atomicAdd(total, Number{1});  // <- count
}

__global__ void insist(int value) {
    assert(value > 0);  // <- insist
}

namespace {

float* memory;

void launch_all(const cudaStream_t* streams) {
    clear<<<4, 32, 0, streams[0]>>>(memory);                             // <- launch clear
    gather<<<dim3(5, 3), dim3(16, 6), 0, streams[1]>>>(memory, memory);  // <- launch gather
    calls_out<<<1, 1, 0, streams[2]>>>(memory);                          // <- launch calls_out
    count<<<2, 40, 0, streams[3]>>>(memory);                             // <- launch count
    insist<<<1, 1, 0, streams[0]>>>(1);                                  // <- launch insist
}

}  // namespace

int main(int, char** arguments) {
    const auto is = [&](const char* how) { return std::strcmp(arguments[1], how) == 0; };
    if (is("second-gpu")) CHECK(cudaSetDevice(1));
    CHECK(cudaMalloc(&memory, 4096));
    cudaStream_t streams[4];
    for (cudaStream_t& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (!is("streams")) streams[1] = streams[2] = streams[3] = streams[0];
    if (is("freed")) CHECK(cudaFree(memory));
    if (is("own-handler")) std::signal(SIGABRT, [](int) {});
    if (is("abort")) std::abort();

    const bool is_graph = is("graph") || is("graph-twice");
    if (is_graph) CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    launch_all(streams);
    if (is("twice") || is("graph-twice")) clear<<<9, 32, 0, streams[0]>>>(memory);  // <- launch clear again
    if (is_graph) {
        cudaGraph_t graph = nullptr;
        cudaGraphExec_t executable = nullptr;
        CHECK(cudaStreamEndCapture(streams[0], &graph));
        CHECK(cudaGraphInstantiate(&executable, graph, 0));
        CHECK(cudaGraphLaunch(executable, streams[0]));  // <- replay
    }
    CHECK(cudaDeviceSynchronize());
}

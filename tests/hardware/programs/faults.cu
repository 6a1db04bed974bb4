// faults CASE: a program that fails for real on a GPU. The comments mark the line that each case must blame.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void count_up(int* values) { ++values[0]; }
__global__ void wild_store(int* values, int bits) { values[-(1LL << bits)] = 1; }  // <- in-wild_store
__global__ void odd_store(char* bytes, int offset) { *reinterpret_cast<volatile int*>(bytes + offset) = 1; }
__global__ void check_positive(int value) { assert(value > 0); }  // <- in-check_positive

__global__ void await_host(const volatile int* flag) {
    while (*flag == 0) {
    }
}

namespace {

int* values;
volatile int* flag;

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
    std::exit(1);
}

cudaStream_t new_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

void work(cudaStream_t stream, int launches) {
    for (; launches > 0; --launches) count_up<<<1, 1, 0, stream>>>(values);
}

void go_wild(cudaStream_t stream) {
    wild_store<<<1, 1, 0, stream>>>(values, 38);  // <- address long-after two-streams graph
}

void replay(cudaStream_t stream, bool with_fault) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work(stream, 2);
    if (with_fault) go_wild(stream);
    check(cudaStreamEndCapture(stream, &graph));
    std::size_t nodes = 0;
    check(cudaGraphGetNodes(graph, nullptr, &nodes));
    if (nodes != (with_fault ? 3 : 2)) std::exit(3);
    check(cudaGraphInstantiate(&executable, graph, 0));
    check(cudaGraphLaunch(executable, stream));
}

// Loading a kernel may wait for those that run, so none may be left to load behind one that waits for the host.
void hold_up(cudaStream_t stream) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(wild_store)));
    await_host<<<1, 1, 0, stream>>>(flag);
}

}  // namespace

int main(int, char** arguments) {
    const auto is = [&](const char* name) { return std::strcmp(arguments[1], name) == 0; };
    void* too_much = nullptr;
    if (is("ordinal")) check(cudaSetDevice(99));                           // <- ordinal
    if (is("memory")) check(cudaMalloc(&too_much, std::size_t{1} << 42));  // <- memory
    check(cudaMalloc(&values, 64));
    check(cudaHostAlloc(const_cast<int**>(&flag), sizeof *flag, cudaHostAllocMapped));
    *flag = 0;
    cudaStream_t stream = new_stream();
    cudaStream_t other = new_stream();
    count_up<<<1, 1, 0, stream>>>(values);  // <- first
    check(cudaGetLastError());
    work(stream, 50);

    if (is("healthy") || is("graph")) replay(stream, is("graph"));
    if (is("waits-for-host") || is("long-after")) hold_up(stream);
    if (is("two-streams")) work(other, 200);
    if (is("address") || is("long-after") || is("two-streams")) go_wild(stream);
    if (is("long-after")) {
        work(other, 10'000);
        check(cudaStreamSynchronize(other));
    }
    if (is("assert")) check_positive<<<1, 1, 0, stream>>>(0);                                  // <- assert
    if (is("misaligned")) odd_store<<<1, 1, 0, stream>>>(reinterpret_cast<char*>(values), 1);  // <- misaligned
    if (is("block")) count_up<<<1, 2048, 0, stream>>>(values);                                 // <- block
    check(cudaGetLastError());

    work(stream, 50);
    *flag = 1;
    check(cudaDeviceSynchronize());
    std::puts("done");
}

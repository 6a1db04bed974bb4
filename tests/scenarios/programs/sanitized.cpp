// sanitized healthy|ordinal|overflow: uses the runtime from two threads, and then makes the given mistake.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstring>
#include <thread>

namespace {

void use_memory() {
    void* memory = nullptr;
    cudaMalloc(&memory, 64);
    cudaMemset(memory, 0, 64);
    cudaFree(memory);
}

}  // namespace

int main(int count, char** arguments) {
    std::thread other(use_memory);
    use_memory();
    other.join();
    if (std::strcmp(arguments[1], "ordinal") == 0) return cudaSetDevice(9) != cudaSuccess ? 3 : 0;  // <- ordinal
    if (std::strcmp(arguments[1], "overflow") == 0) (new char[1])[count] = 0;  // NOLINT: the mistake
    std::puts("done");
}

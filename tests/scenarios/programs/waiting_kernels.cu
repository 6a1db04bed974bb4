// waiting_kernels CASE: kernels that end only once the host has gone on. It prints how many launches took
// as long as the deadline, which the test sets to 1 s.
#include <chrono>
#include <string>

#include "check.hpp"

__global__ void spin(volatile int*) {}
__global__ void ncclDevKernel_spin(volatile int*) {}
__global__ void follow() {}

extern "C" int ncclGroupEnd();
extern void (*enqueue_collective)();

volatile int* flag;
int deadlines;

template <typename Launch>
void counted(Launch launch) {
    const auto start = std::chrono::steady_clock::now();
    launch();
    deadlines += std::chrono::steady_clock::now() - start >= std::chrono::seconds(1);
}

int main(int, char** arguments) {
    const std::string which = arguments[1];
    CHECK(cudaHostAlloc(const_cast<int**>(&flag), sizeof(int), cudaHostAllocMapped));
    enqueue_collective = [] { spin<<<1, 1>>>(flag); };
    for (int round = 0; round < 3; ++round) {
        *flag = 0;
        for (int device = 0; device < (which == "two-gpus" ? 2 : 1); ++device) {
            CHECK(cudaSetDevice(device));
            counted([&] {
                if (which == "nccl-call") {
                    CHECK(ncclGroupEnd());
                } else {
                    (which == "nccl-kernel" ? ncclDevKernel_spin : spin)<<<2, 64>>>(flag);
                }
            });
            for (int launch = 0; launch < 20; ++launch) counted([] { follow<<<1, 1>>>(); });
        }
        *flag = 1;
        CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaGetLastError());
    std::printf("%d\n", deadlines);
}

// busy_gpu CASE: the patterns of real jobs. The test plants the fault, and says which kernels are slow or spin.
#include <unistd.h>

#include <algorithm>
#include <map>
#include <string>
#include <thread>

#include "check.hpp"

__global__ void work() {}
__global__ void culprit() {}
__global__ void slow() {}
__global__ void ncclDevKernel_AllReduce(volatile int*) {}
__global__ void ncclSymkDevKernel_AllReduce(volatile int*) {}
__global__ void DelayKernel(volatile int*) {}
__global__ void hold(volatile int*) {}

namespace {

cudaStream_t compute, side;
cudaEvent_t event;
volatile int* flags;
char* memory;

void busy(int launches, cudaStream_t stream = compute) {
    for (; launches > 0; --launches) work<<<1, 1, 0, stream>>>();  // <- work
}

void among_others(cudaStream_t stream = compute) {
    busy(15, stream);
    culprit<<<1, 1, 0, stream>>>();  // <- culprit
    busy(15, stream);
}

void follow(cudaStream_t waiter, cudaStream_t source) {
    cudaEventRecord(event, source);
    cudaStreamWaitEvent(waiter, event);
}

void all_reduce(cudaStream_t stream, int peer_late_ms, void (*kernel)(volatile int*) = ncclDevKernel_AllReduce) {
    volatile int* has_come = flags++;
    kernel<<<2, 64, 0, stream>>>(has_come);  // <- all_reduce
    std::thread([=] {
        usleep(peer_late_ms * 1000);
        *has_come = 1;
    }).detach();
}

void overlapped_all_reduce(int peer_late_ms) {
    busy(5);
    follow(side, compute);
    all_reduce(side, peer_late_ms);
}

// As an autotuner times a kernel. Prints whether the gate was still closed when the host came to open it.
void time_behind(void (*gate)(volatile int*)) {
    for (int candidate = 0; candidate < 3; ++candidate) {
        volatile int* is_open = flags++;
        gate<<<1, 1, 0, compute>>>(is_open);
        busy(1);
        std::puts(cudaStreamQuery(compute) == cudaErrorNotReady ? "held" : "timed out");
        *is_open = 1;
        cudaStreamSynchronize(compute);
    }
    among_others();
}

void one_context_is_reset() {
    CHECK(cudaSetDevice(1));
    CHECK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    CHECK(cudaSetDevice(0));
    busy(1);
    CHECK(cudaDeviceSynchronize() || cudaSetDevice(1));
    slow<<<1, 1, 0, side>>>();
    CHECK(cudaSetDevice(0) || cudaDeviceReset() || cudaSetDevice(1));
    among_others(side);
    CHECK(cudaDeviceSynchronize() || cudaSetDevice(0));
    busy(1, nullptr);
}

const std::map<std::string, void (*)()> cases{
    {"collective", [] { all_reduce(compute, 100), among_others(); }},
    {"symmetric", [] { all_reduce(compute, 100, ncclSymkDevKernel_AllReduce), among_others(); }},
    {"before-collective", [] { among_others(), follow(side, compute), all_reduce(side, 0); }},
    {"joined", [] { overlapped_all_reduce(100), busy(5), follow(compute, side), among_others(); }},
    {"beside-collective", [] { overlapped_all_reduce(300), among_others(), follow(compute, side); }},
    {"late-once",
     [] {
         overlapped_all_reduce(200), follow(compute, side), among_others();
         cudaDeviceSynchronize();
         overlapped_all_reduce(0), follow(compute, side), among_others();
         std::puts(cudaGetErrorName(cudaPeekAtLastError()));
     }},
    {"halo",
     [] {
         among_others();
         follow(side, compute);
         cudaMemcpyAsync(memory, memory + 64, 64, cudaMemcpyDeviceToDevice, side);  // <- copy
         busy(3, side), follow(compute, side), busy(3);
     }},
    {"fill",
     [] {
         busy(3);
         cudaMemsetAsync(memory, 0, 64, compute);  // <- fill
         busy(3);
     }},
    {"copy-beside",
     [] {
         cudaMemcpyAsync(memory, memory + 64, 64, cudaMemcpyDeviceToDevice, side);
         culprit<<<1, 1, 0, compute>>>();  // <- beside_copy
     }},
    {"copy-after-free",
     [] {
         char* passing = nullptr;
         CHECK(cudaMallocAsync(&passing, 64, compute) || cudaStreamSynchronize(compute));
         hold<<<1, 1, 0, side>>>(flags);
         cudaMemcpyAsync(memory, passing, 64, cudaMemcpyDeviceToDevice, side);  // <- late_copy
         CHECK(cudaFreeAsync(passing, compute) || cudaStreamSynchronize(compute));
         *flags = 1;
     }},
    {"legacy", [] { among_others(cudaStreamPerThread), busy(3, cudaStreamLegacy), busy(3, cudaStreamPerThread); }},
    {"event-seen",
     [] {
         busy(3, side), cudaEventRecord(event, side), cudaEventSynchronize(event);
         culprit<<<1, 1, 0, compute>>>();  // <- after_event
     }},
    {"after-slow", [] { slow<<<1, 1, 0, compute>>>(), among_others(); }},
    {"callback",
     [] {
         cudaLaunchHostFunc(side, [](void*) {}, nullptr);
         among_others(), follow(side, compute), busy(3, side);
     }},
    {"far-ahead",
     [] {
         for (int step = 0; step < 40; ++step) {
             overlapped_all_reduce(0), follow(compute, side);
             if (step == 2) among_others();
         }
     }},
    {"new-thread",
     [] {
         among_others(), cudaEventRecord(event, compute);
         std::thread([] { cudaStreamWaitEvent(side, event), busy(3, side); }).join();
     }},
    {"reset-first",
     [] {
         CHECK(cudaDeviceReset() || cudaStreamCreateWithFlags(&compute, cudaStreamNonBlocking));
         among_others();
     }},
    {"long-queue",
     [] {
         hold<<<1, 1, 0, compute>>>(flags), busy(800), among_others();
         std::puts(cudaStreamQuery(compute) == cudaErrorNotReady ? "held" : "timed out");
         *flags = 1;
     }},
    {"far-behind-slow", [] { slow<<<1, 1, 0, compute>>>(), busy(300), among_others(); }},
    {"xla", [] { time_behind(DelayKernel); }},
    {"gate", [] { time_behind(hold); }},
    {"reset", one_context_is_reset},
};

}  // namespace

int main(int, char** arguments) {
    CHECK(cudaHostAlloc(const_cast<int**>(&flags), 4096, cudaHostAllocPortable));
    std::fill_n(flags, 1024, 0);
    CHECK(cudaStreamCreateWithFlags(&compute, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&event) || cudaMalloc(&memory, 128));
    cases.at(arguments[1])();
    CHECK(cudaDeviceSynchronize());  // <- wait
}

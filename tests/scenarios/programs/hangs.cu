// hangs STORY: `solve` runs until its flag is set. The program says "waiting" before the wait that the story is about.
#include <unistd.h>

#include <csignal>
#include <string>

#include "check.hpp"

__global__ void prepare() {}
__global__ void solve(volatile int*) {}
__global__ void follow() {}

volatile int* flag;
int* on_device;
cudaStream_t stream;

void tell(const char* news) {
    std::puts(news);
    std::fflush(stdout);
}

void step(bool ends) {
    *flag = ends ? 1 : 0;
    prepare<<<1, 1, 0, stream>>>();
    solve<<<2, 64, 0, stream>>>(flag);  // <- solve
    follow<<<1, 1, 0, stream>>>();
}

void wait(const std::string& story) {
    cudaEvent_t end = nullptr;
    CHECK(cudaEventCreate(&end) || cudaEventRecord(end, stream));
    int copy = 0;
    tell("waiting");
    if (story == "event") CHECK(cudaEventSynchronize(end));
    if (story == "device") CHECK(cudaDeviceSynchronize());
    if (story == "copy") CHECK(cudaMemcpy(&copy, on_device, sizeof copy, cudaMemcpyDeviceToHost));
    while (story == "poll" && cudaEventQuery(end) == cudaErrorNotReady) usleep(1000);
    while (story == "queue") follow<<<1, 1, 0, stream>>>();
    if (story == "idle") pause();
    CHECK(cudaStreamSynchronize(stream));
}

int main(int, char** arguments) {
    const std::string story = arguments[1];
    CHECK(cudaHostAlloc(const_cast<int**>(&flag), sizeof(int), cudaHostAllocMapped) || cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&on_device, sizeof(int)));
    if (story == "like-python") std::signal(SIGINT, [](int) {});
    for (int round = 0; round < (story == "first" ? 0 : 3); ++round) {
        step(true);
        CHECK(cudaStreamSynchronize(stream));
    }
    for (int launch = 0; story == "long-queue" && launch < 100; ++launch) follow<<<1, 1, 0, stream>>>();
    if (story != "long-queue") step(false);
    wait(story);
}

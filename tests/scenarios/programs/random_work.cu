// random_work SEED: threads use random streams, devices, events, graphs, copies, slow kernels and collectives whose
// peers are late. One launch is the culprit. At its end it prints, as JSON, what the seed chose.
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "check.hpp"
#include "program_order.hpp"

template <int Number>
__global__ void bystander() {}
__global__ void slow() {}
__global__ void ncclDevKernel_Late(volatile int*) {}
__global__ void culprit() {}

namespace {

using Random = std::minstd_rand;
using Stream = ProgramOrder::Queue;

constexpr int most_collectives = 12;

int below(Random& random, std::size_t limit) { return static_cast<int>(random() / 7 % limit); }

struct Device {
    cudaEvent_t event, link;
    char* memory;
    cudaStream_t last_used;
};

struct Plan {
    int threads, steps, culprit_thread, culprit_step;
    bool has_graphs, has_waits, has_own_streams, has_delays, is_in_graph;
    bool is_chained;  // work that changes stream is tied to what came before by an event, as an all-reduce's is
    std::vector<Stream> streams;
    std::vector<Device> devices;
    int* peers_have_come;
};

ProgramOrder order;  // it holds only if there is one thread
std::mutex order_lock;
std::atomic<int> collectives;

template <typename Note>
void if_done(cudaError_t status, Note note) {
    const std::lock_guard guard(order_lock);
    if (status == cudaSuccess) note();
}

void note_launch(Stream stream, bool is_culprit = false) {
    if_done(is_culprit ? cudaSuccess : cudaPeekAtLastError(), [&] { order.launch(stream, is_culprit); });
}

void record(cudaEvent_t event, Stream stream) {
    if_done(cudaEventRecord(event, stream.second), [&] { order.record(event, stream); });
}

void wait(Stream stream, cudaEvent_t event) {
    if_done(cudaStreamWaitEvent(stream.second, event), [&] { order.wait(stream, event); });
}

void launch_bystander(Random& random, cudaStream_t stream) {
    void (*const kernels[])() = {bystander<0>, bystander<1>, bystander<2>, bystander<3>, bystander<4>};
    kernels[below(random, std::size(kernels))]<<<1, 1, 0, stream>>>();
}

void launch_culprit(cudaStream_t stream) {
    culprit<<<1, 1, 0, stream>>>();  // <- culprit
}

// After a fault each of these calls fails, and the caller notices.
void capture_and_replay(Random& random, cudaStream_t stream, bool with_culprit) {
    cudaStream_t own = nullptr;
    if (cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking) != cudaSuccess) return;
    if (cudaStreamBeginCapture(own, cudaStreamCaptureModeRelaxed) != cudaSuccess) return;
    for (int before = below(random, 3); before > 0; --before) launch_bystander(random, own);
    if (with_culprit) launch_culprit(own);
    launch_bystander(random, own);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    if (cudaStreamEndCapture(own, &graph) != cudaSuccess) return;
    if (cudaGraphInstantiate(&executable, graph, 0) != cudaSuccess) return;
    for (int replays = 1 + below(random, 3); replays > 0; --replays) cudaGraphLaunch(executable, stream);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(own);
}

void use_passing_stream(Random& random, int device) {
    Stream own{device, nullptr};
    if (cudaStreamCreate(&own.second) != cudaSuccess) return;
    if_done(cudaSuccess, [&] { order.add_blocking(own); });
    launch_bystander(random, own.second);
    note_launch(own);
    cudaStreamDestroy(own.second);
    if_done(cudaSuccess, [&] { order.destroy(own); });
}

void launch_collective(const Plan& plan, Random& random, cudaStream_t stream) {
    volatile int* has_come = &plan.peers_have_come[collectives++];
    std::thread([has_come, late = below(random, 3) * 15'000] {
        usleep(late);
        *has_come = 1;
    }).detach();
    ncclDevKernel_Late<<<1, 64, 0, stream>>>(has_come);
}

void launch_work(Plan& plan, Random& random, Stream stream, bool is_culprit) {
    Device& device = plan.devices[stream.first];
    if (plan.is_chained && device.last_used != stream.second) {
        record(device.link, {stream.first, std::exchange(device.last_used, stream.second)});
        wait(stream, device.link);
    }
    const int kind = below(random, 50);
    if (is_culprit ? plan.is_in_graph : kind < 3 && plan.has_graphs) {
        capture_and_replay(random, stream.second, is_culprit);
    } else if (is_culprit) {
        launch_culprit(stream.second);
    } else if (kind == 3 && plan.has_delays) {
        slow<<<1, 1, 0, stream.second>>>();
    } else if (kind > 3 && kind < 8 && plan.has_delays && collectives < most_collectives) {
        launch_collective(plan, random, stream.second);
    } else if (kind > 7 && kind < 12) {
        cudaMemcpyAsync(device.memory, device.memory + 64, 64, cudaMemcpyDeviceToDevice, stream.second);
    } else {
        launch_bystander(random, stream.second);
    }
    note_launch(stream, is_culprit);
}

void take_step(Plan& plan, Random& random, bool is_culprit) {
    const Stream stream = plan.streams[below(random, plan.streams.size())];
    cudaEvent_t event = plan.devices[stream.first].event;
    cudaSetDevice(stream.first);
    const int action = is_culprit ? -1 : below(random, 60);
    if (action >= 0 && action < 4) {
        record(event, stream);
    } else if (action >= 4 && action < 8) {
        wait(stream, plan.devices[below(random, plan.devices.size())].event);
    } else if (action == 8 && plan.has_own_streams) {
        use_passing_stream(random, stream.first);
    } else if (action == 9 && plan.has_waits) {
        if_done(cudaStreamSynchronize(stream.second), [&] { order.host_waits(stream); });
    } else if (action == 10 && plan.has_waits) {
        if_done(cudaEventSynchronize(event), [&] { order.host_waits(event); });
    } else if (action == 11 && plan.has_waits) {
        cudaStreamQuery(stream.second);
    } else {
        launch_work(plan, random, stream, is_culprit);
    }
}

void add_device(Plan& plan, Random& random, int streams) {
    const int number = static_cast<int>(plan.devices.size());
    Device& device = plan.devices.emplace_back(Device{nullptr, nullptr, nullptr, cudaStreamLegacy});
    CHECK(cudaSetDevice(number));
    CHECK(cudaEventCreate(&device.event) || cudaEventCreate(&device.link) || cudaMalloc(&device.memory, 128));
    for (; streams > 0; --streams) {
        const int kind = below(random, 5);
        cudaStream_t handle = kind == 0 ? cudaStreamLegacy : cudaStreamPerThread;
        if (kind > 1) CHECK(cudaStreamCreateWithFlags(&handle, kind == 2 ? 0 : cudaStreamNonBlocking));
        if (kind == 1 || kind == 2) order.add_blocking({number, handle});
        plan.streams.emplace_back(number, handle);
    }
}

Plan make_plan(Random& random) {
    Plan plan{below(random, 3) == 0 ? 2 + below(random, 3) : 1, 10 + below(random, 300)};
    plan.culprit_thread = below(random, plan.threads);
    plan.culprit_step = below(random, plan.steps);
    plan.has_graphs = below(random, 2) == 0;
    plan.has_waits = below(random, 2) == 0;
    plan.has_own_streams = below(random, 4) == 0;
    plan.has_delays = below(random, 3) != 0;
    plan.is_in_graph = plan.has_graphs && below(random, 4) == 0;
    plan.is_chained = plan.threads == 1 && below(random, 3) != 0;
    for (int devices = 1 + below(random, 3); devices > 0; --devices) add_device(plan, random, 1 + below(random, 4));
    const std::size_t flag_bytes = (most_collectives + plan.threads) * sizeof(int);
    CHECK(cudaHostAlloc(&plan.peers_have_come, flag_bytes, cudaHostAllocPortable));
    std::fill_n(plan.peers_have_come, flag_bytes / sizeof(int), 0);
    return plan;
}

}  // namespace

int main(int, char** arguments) {
    std::seed_seq seed{std::stoi(arguments[1])};
    Random random(seed);
    Plan plan = make_plan(random);
    std::vector<std::thread> threads;
    threads.reserve(plan.threads);
    for (int index = 0; index < plan.threads; ++index) {
        threads.emplace_back([&plan, index, own = Random(random() + 1)]() mutable {
            for (int step = 0; step < plan.steps && cudaGetLastError() != cudaErrorIllegalAddress; ++step)
                take_step(plan, own, index == plan.culprit_thread && step == plan.culprit_step);
        });
    }
    for (std::thread& thread : threads) thread.join();
    std::printf(R"({"threads": %d, "alone": %d, "graphs": %d, "in_graph": %d, "passing_streams": %d, "delays": %d, )"
                R"("queues": %zu})",
                plan.threads, plan.threads == 1 && order.is_culprit_alone() ? 1 : 0, plan.has_graphs ? 1 : 0,
                plan.is_in_graph ? 1 : 0, plan.has_own_streams ? 1 : 0, plan.has_delays ? 1 : 0,
                plan.streams.size() * plan.threads);
    for (std::size_t device = 0; device < plan.devices.size(); ++device) {
        cudaSetDevice(static_cast<int>(device));
        CHECK(cudaDeviceSynchronize());
    }
}

// sim_driver CASE: what the simulated driver promises about time, contexts, handles and faults.
#include <cuda.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <fstream>
#include <map>
#include <string>
#include <thread>

#include "check.hpp"

namespace {

constexpr const char* code = R"(.version 6.0
.target sm_50
.global .align 4 .u32 counter = 7;
.entry quick(.param .u64 flag) { ret; }
.entry slow(.param .u64 flag) { ret; }
.entry spin(.param .u64 flag) { ret; }
.entry culprit(.param .u64 flag) { ret; }
)";

CUcontext primary;
CUmodule module;
int* words;  // pinned

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

CUfunction function_named(const char* name) {
    CUfunction function = nullptr;
    CHECK(cuModuleGetFunction(&function, module, name));
    return function;
}

CUresult launch(CUfunction function, CUstream stream = nullptr, unsigned blocks = 1) {
    void* arguments = &words;
    return cuLaunchKernel(function, blocks, 1, 1, 32, 1, 1, 0, stream, &arguments, nullptr);
}

CUstream new_stream() {
    CUstream stream = nullptr;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUevent record(CUstream stream) {
    CUevent event = nullptr;
    CHECK(cuEventCreate(&event, 0));
    CHECK(cuEventRecord(event, stream));
    return event;
}

// By the GPU's clock, so a busy host can only lengthen it.
float milliseconds(CUevent start, CUevent end) {
    float elapsed = 0;
    CHECK(cuEventSynchronize(start));
    CHECK(cuEventSynchronize(end));
    CHECK(cuEventElapsedTime(&elapsed, start, end));
    return elapsed;
}

// Holds the stream until words[0] is set, so that what follows is all queued before any of it starts.
void hold(CUstream stream) { CHECK(cuStreamWaitValue32(stream, address_of(words), 1, CU_STREAM_WAIT_VALUE_GEQ)); }

void takes_time() {
    CUstream first = new_stream(), second = new_stream();
    CUdeviceptr memory = 0;
    CHECK(cuMemAlloc(&memory, 64 << 20));
    hold(first);
    CUevent start = record(first);
    CHECK(launch(function_named("quick"), first));
    CUevent small = record(first);
    CHECK(launch(function_named("quick"), first, 5000));
    CUevent large = record(first);
    CHECK(cuMemsetD8Async(memory, 0, 64 << 20, first));
    CUevent filled = record(first);
    CHECK(launch(function_named("slow"), first));
    CUevent slowed = record(first);
    CHECK(cuStreamWaitEvent(second, slowed, 0));
    CHECK(launch(function_named("quick"), second));
    CUevent followed = record(second);
    words[0] = 1;
    EXPECT(milliseconds(start, small) >= 0.01F && milliseconds(start, small) < 0.1F);
    EXPECT(milliseconds(small, large) > milliseconds(start, small));
    EXPECT(milliseconds(large, filled) > 0.05F && milliseconds(filled, slowed) == 20);
    EXPECT(milliseconds(slowed, followed) == milliseconds(start, small));
}

void overlaps() {
    CUstream busy = new_stream(), failing = new_stream();
    hold(busy);
    CHECK(cuStreamWaitEvent(failing, record(busy), 0));
    CHECK(cuStreamWriteValue32(busy, address_of(&words[1]), 1, 0));
    CHECK(launch(function_named("slow"), busy));
    CHECK(cuStreamWriteValue32(busy, address_of(&words[2]), 1, 0));
    CHECK(launch(function_named("culprit"), failing));
    words[0] = 1;
    EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS && words[1] == 1 && words[2] == 0);
}

// Prints whether another stream's kernel can end while an event record, and then a write, waits behind a spin.
void shares_a_queue() {
    CUstream held = new_stream(), other = new_stream();
    CHECK(launch(function_named("spin"), held));
    for (const bool writes : {false, true}) {
        if (writes) CHECK(cuStreamWriteValue32(held, address_of(&words[1]), 1, 0));
        record(held);
        CHECK(launch(function_named("quick"), other));
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        std::puts(cuStreamQuery(other) == CUDA_SUCCESS ? "passes" : "held");
    }
    words[0] = 1;
    CHECK(cuCtxSynchronize());
}

void gives_up_spinning() {
    CUevent start = record(nullptr);
    CHECK(launch(function_named("spin")));
    EXPECT(milliseconds(start, record(nullptr)) >= 30);
}

bool is_active(CUdevice device) {
    unsigned flags = 0;
    int active = 0;
    CHECK(cuDevicePrimaryCtxGetState(device, &flags, &active));
    return active != 0;
}

void keeps_contexts_apart() {
    CUcontext made = nullptr, current = nullptr;
    CUfunction foreign = function_named("quick");
    CHECK(cuCtxCreate(&made, nullptr, 0, 0));
    EXPECT(launch(foreign) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuModuleLoadData(&module, code));
    CHECK(launch(function_named("culprit")));
    EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(cuCtxDestroy(made));
    CHECK(cuCtxGetCurrent(&current));
    EXPECT(current == primary && launch(foreign) == CUDA_SUCCESS && cuCtxSynchronize() == CUDA_SUCCESS);
    EXPECT(cuCtxSynchronize_v2(made) == CUDA_ERROR_CONTEXT_IS_DESTROYED);

    EXPECT(is_active(0) && !is_active(1));
    CHECK(cuDevicePrimaryCtxRetain(&made, 1));
    EXPECT(is_active(1) && cuDevicePrimaryCtxRelease(1) == CUDA_SUCCESS && !is_active(1));
    CHECK(cuDevicePrimaryCtxRetain(&made, 1));

    static std::array<int, 2048> pages;
    CUdeviceptr shared = 0, own = 0;
    CHECK(cuCtxPushCurrent(made));
    CHECK(cuMemHostRegister(pages.data(), 4096, CU_MEMHOSTREGISTER_PORTABLE));
    CHECK(cuMemHostRegister(&pages[1024], 4096, 0));
    CHECK(cuMemHostGetDevicePointer(&own, &pages[1024], 0));
    CHECK(cuCtxPopCurrent(nullptr));
    EXPECT(cuStreamWriteValue32(nullptr, own, 1, 0) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemHostGetDevicePointer(&shared, pages.data(), 0));
    hold(nullptr);
    CHECK(cuStreamWriteValue32(nullptr, shared, 1, 0));
    CHECK(cuDevicePrimaryCtxReset(1));
    EXPECT(!is_active(1) && cuMemHostGetDevicePointer(&shared, pages.data(), 0) == CUDA_ERROR_INVALID_VALUE);
    words[0] = 1;
    EXPECT(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS && pages[0] == 0);
}

void tells_handles_apart() {
    CUlibrary library = nullptr;
    CUkernel kernel = nullptr;
    CUfunction function = nullptr;
    std::ofstream("code.ptx") << code;
    CHECK(cuLibraryLoadFromFile(&library, "code.ptx", nullptr, nullptr, 0, nullptr, nullptr, 0));
    CHECK(cuModuleLoad(&module, "code.ptx"));
    CHECK(unlink("code.ptx"));
    EXPECT(cuModuleLoad(&module, "code.ptx") == CUDA_ERROR_FILE_NOT_FOUND);
    CHECK(launch(function_named("quick")));
    CHECK(cuLibraryGetKernel(&kernel, library, "quick"));
    CHECK(cuKernelGetFunction(&function, kernel));
    CHECK(cuLibraryGetModule(&module, library));
    EXPECT(function == function_named("quick"));

    auto* const disguised = reinterpret_cast<CUfunction>(kernel);
    const char* name = nullptr;
    int value = 0;
    CHECK(launch(function));
    CHECK(launch(disguised));
    EXPECT(cuFuncGetName(&name, disguised) == CUDA_ERROR_INVALID_HANDLE);
    EXPECT(cuKernelGetName(&name, reinterpret_cast<CUkernel>(function)) == CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000, kernel, 0));
    CHECK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
    EXPECT(value == 60000);

    CUgraph graph = nullptr;
    CUgraphNode node = nullptr;
    void* arguments = &words;
    CUDA_KERNEL_NODE_PARAMS params{nullptr, 1, 1, 1, 1, 1, 1, 0, &arguments, nullptr, kernel, nullptr};
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &params));
    CHECK(cuGraphKernelNodeGetParams(node, &params));
    EXPECT(params.func == function && params.kern == kernel && *static_cast<int**>(params.kernelParams[0]) == words);

    CUdeviceptr counter = 0;
    CHECK(cuModuleGetGlobal(&counter, nullptr, module, "counter"));
    CHECK(cuMemcpyDtoH(&value, counter, sizeof value));
    EXPECT(value == 7);
}

void maps_one_range() {
    constexpr std::size_t page = 2 << 20;
    const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                         .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUdeviceptr range = 0;
    CHECK(cuMemAddressReserve(&range, 3 * page, 0, 0, 0));
    for (const CUdeviceptr address : {range, range + page}) {
        CUmemGenericAllocationHandle handle = 0;
        CHECK(cuMemCreate(&handle, page, &properties, 0));
        CHECK(cuMemMap(address, page, 0, handle, 0));
    }
    CHECK(cuMemsetD16(range + page - 4, 0x0102, 4));
    CHECK(cuMemcpyDtoH(words, range + page - 2, 4));
    EXPECT(words[0] == 0x01020102 && cuMemsetD32(range + 2 * page - 4, 0, 2) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemUnmap(range, 2 * page));
    CHECK(cuMemAddressFree(range, 3 * page));
}

// Two kernels of 20 ms side by side take as long as one.
void replays_branches_together() {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    std::array<CUgraphNode, 3> nodes{};
    void* arguments = &words;
    const CUDA_KERNEL_NODE_PARAMS slow{function_named("slow"), 1, 1, 1, 1, 1, 1, 0, &arguments};
    CUDA_GRAPH_INSTANTIATE_PARAMS how{};
    CHECK(cuGraphCreate(&graph, 0));
    for (std::size_t at = 0; at < nodes.size(); ++at)
        CHECK(cuGraphAddKernelNode(&nodes.at(at), graph, nodes.data(), at == 2 ? 2 : 0, &slow));
    CHECK(cuGraphInstantiateWithParams(&executable, graph, &how));
    hold(nullptr);
    CUevent start = record(nullptr);
    CHECK(cuGraphLaunch(executable, nullptr));
    CUevent end = record(nullptr);
    words[0] = 1;
    EXPECT(milliseconds(start, end) == 40);
}

// Prints the status of two copies and two fills, each after a wait.
void transfers() {
    CUdeviceptr memory = 0;
    CHECK(cuMemAlloc(&memory, 64));
    for (int step = 0; step < 4; ++step) {
        const CUresult status =
            step % 2 == 0 ? cuMemcpyHtoDAsync(memory, words, 4, nullptr) : cuMemsetD8Async(memory, 0, 4, nullptr);
        std::printf("%d/%d ", status, cuCtxSynchronize());
    }
}

void copies_from_freed_memory() {
    CUstream late = new_stream(), early = new_stream();
    CUdeviceptr memory = 0;
    CHECK(cuMemAllocAsync(&memory, 64, early));
    hold(late);
    CHECK(cuMemcpyDtoHAsync(&words[1], memory, 4, late));
    CHECK(cuMemFreeAsync(memory, early));
    CHECK(cuStreamSynchronize(early));
    words[0] = 1;
    EXPECT(cuStreamSynchronize(late) == CUDA_ERROR_ILLEGAL_ADDRESS);
}

void calls_back_after_a_fault() {
    static std::atomic<int> told{-1}, host_functions{0};
    hold(nullptr);
    CHECK(launch(function_named("culprit")));
    CHECK(cuLaunchHostFunc(nullptr, [](void*) { ++host_functions; }, nullptr));
    CHECK(cuStreamAddCallback(nullptr, [](CUstream, CUresult status, void*) { told = status; }, nullptr, 0));
    words[0] = 1;
    while (told < 0) std::this_thread::yield();
    EXPECT(told == CUDA_ERROR_ILLEGAL_ADDRESS && host_functions == 0);
}

using Recapture = CUresult (*)(CUstream, CUstreamCaptureMode, CUgraph, CUresult (*)(void*), void*);

void* look_up(const char* name) {
    int version = 0;
    void* function = nullptr;
    CHECK(cuDriverGetVersion(&version));
    CHECK(cuGetProcAddress(name, &function, version, 0, nullptr));
    return function;
}

void describes_itself() {
    int mps = -1;
    const CUresult status = cuDeviceGetAttribute(&mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 0);
    std::printf("%d %d %d %d", status, mps, static_cast<int>(look_up("cuFuncGetName") != nullptr),
                static_cast<int>(look_up("cuStreamBeginRecaptureToGraph") != nullptr));
}

void recaptures() {
    const auto again = reinterpret_cast<Recapture>(look_up("cuStreamBeginRecaptureToGraph"));
    const auto count_change = [](void* changes) { return ++*static_cast<int*>(changes), CUDA_SUCCESS; };
    CUstream stream = new_stream();
    CUgraph graph = nullptr, same = nullptr;
    int changes = 0;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (const char* name : {"quick", "quick"}) CHECK(launch(function_named(name), stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(again(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, count_change, &changes));
    for (const char* name : {"quick", "slow"}) CHECK(launch(function_named(name), stream));
    CHECK(cuStreamEndCapture(stream, &same));
    EXPECT(same == graph && changes == 1);
    CHECK(again(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, nullptr, nullptr));
    EXPECT(cuMemsetD8Async(address_of(words), 0, 4, stream) == 918);
}

}  // namespace

int main(int, char** arguments) {
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    CHECK(cuCtxSetCurrent(primary));
    CHECK(cuModuleLoadData(&module, code));
    CHECK(cuMemAllocHost(reinterpret_cast<void**>(&words), 64));
    const std::map<std::string, void (*)()> cases{{"time", takes_time},
                                                  {"overlap", overlaps},
                                                  {"queue", shares_a_queue},
                                                  {"spin", gives_up_spinning},
                                                  {"contexts", keeps_contexts_apart},
                                                  {"handles", tells_handles_apart},
                                                  {"mappings", maps_one_range},
                                                  {"branches", replays_branches_together},
                                                  {"transfers", transfers},
                                                  {"freed", copies_from_freed_memory},
                                                  {"callback", calls_back_after_a_fault},
                                                  {"describe", describes_itself},
                                                  {"recapture", recaptures}};
    if (const auto found = cases.find(arguments[1]); found != cases.end()) found->second();
    return cases.contains(arguments[1]) ? 0 : 2;
}

// What a GPU refuses, on an sm_90 and then on an sm_80.
#include <atomic>

#include "check.hpp"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ < 900
#define IN_PAIRS
#else
#define IN_PAIRS __cluster_dims__(2, 1, 1)
#endif

__device__ int counter;

__global__ void plain() { ++counter; }
__global__ void __attribute__((launch_bounds(128))) bounded() {}
__global__ void IN_PAIRS paired() {}

namespace {

cudaError_t launch(void (*kernel)(), unsigned blocks, unsigned threads, unsigned cluster = 0) {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {cluster, 1, 1};
    const cudaLaunchConfig_t config{blocks, threads, 0, nullptr, &attribute, cluster != 0 ? 1U : 0U};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), nullptr);
}

void refuse_launches() {
    const auto* const kernel = reinterpret_cast<const void*>(plain);
    CHECK(launch(bounded, 1, 128));
    EXPECT(launch(bounded, 1, 129) == cudaErrorInvalidConfiguration);
    EXPECT(cudaLaunchCooperativeKernel(kernel, 108 * 2 + 1, 1024, nullptr, 0, nullptr) ==
           cudaErrorCooperativeLaunchTooLarge);
    CHECK(launch(plain, 16, 1, 8));
    CHECK(launch(paired, 4, 1));
    for (const cudaError_t status :
         {launch(plain, 6, 1, 4), launch(plain, 16, 1, 16), launch(paired, 3, 1), launch(paired, 4, 1, 4)})
        EXPECT(status == cudaErrorInvalidClusterSize);
    CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    CHECK(launch(plain, 16, 1, 16));
    CHECK(cudaSetDevice(1));
    EXPECT(launch(plain, 4, 1, 2) == cudaErrorInvalidClusterSize);
}

cudaStream_t origin, side;
cudaEvent_t event;

// The capture has drawn in the second stream when `step` runs.
template <typename Step>
void expect_in_capture(cudaError_t at_step, cudaError_t at_end, Step step) {
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeRelaxed));
    CHECK(cudaEventRecord(event, origin));
    CHECK(cudaStreamWaitEvent(side, event));
    EXPECT(step() == at_step);
    EXPECT(cudaStreamEndCapture(origin, &graph) == at_end && (graph != nullptr) == (at_end == cudaSuccess));
}

void refuse_captures() {
    constexpr cudaError_t invalidated = cudaErrorStreamCaptureInvalidated;
    cudaEvent_t earlier = nullptr;
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamCreateWithFlags(&origin, cudaStreamNonBlocking));
    CHECK(cudaStreamCreate(&side));
    for (cudaEvent_t* made : {&event, &earlier}) CHECK(cudaEventCreate(made));
    CHECK(cudaEventRecord(earlier, side));
    expect_in_capture(cudaSuccess, cudaErrorStreamCaptureUnjoined,
                      [] { return cudaLaunchKernel(reinterpret_cast<const void*>(plain), 1, 1, nullptr, 0, side); });
    expect_in_capture(cudaErrorStreamCaptureIsolation, invalidated,
                      [&] { return cudaStreamWaitEvent(origin, earlier); });
    expect_in_capture(cudaSuccess, cudaSuccess,
                      [&] { return cudaStreamWaitEvent(origin, earlier, cudaEventWaitExternal); });
    expect_in_capture(cudaErrorStreamCaptureUnmatched, cudaSuccess, [&] { return cudaStreamEndCapture(side, &graph); });
    expect_in_capture(cudaErrorStreamCaptureImplicit, invalidated, [] { return launch(plain, 1, 1); });
    expect_in_capture(cudaErrorStreamCaptureMerge, cudaSuccess, [&] {
        CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed));
        const cudaError_t status = cudaStreamWaitEvent(cudaStreamPerThread, event);
        EXPECT(cudaStreamEndCapture(cudaStreamPerThread, &graph) == invalidated);
        return status;
    });
    expect_in_capture(cudaErrorCapturedEvent, invalidated, [] { return cudaEventQuery(event); });
    expect_in_capture(cudaErrorStreamCaptureUnsupported, invalidated,
                      [] { return cudaStreamAddCallback(side, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 0); });
}

void refuse_memory() {
    void* memory = nullptr;
    cudaIpcMemHandle_t handle{};
    int value = 0;
    CHECK(cudaMalloc(&memory, 64));
    EXPECT(cudaMemcpyToSymbol(static_cast<const void*>(&counter), &value, 4, 4) == cudaErrorInvalidValue);
    EXPECT(cudaMemcpyToSymbol(static_cast<const void*>(&value), &value, 4) == cudaErrorInvalidSymbol);
    EXPECT(cudaMemcpy2D(memory, 4, memory, 8, 8, 2, cudaMemcpyDefault) == cudaErrorInvalidPitchValue);
    EXPECT(cudaMemset2D(memory, 32, 0, 8, 3) == cudaErrorInvalidValue);
    EXPECT(cudaMemPrefetchAsync(memory, 4, {cudaMemLocationTypeDevice, 0}, 0) == cudaErrorInvalidValue);
    CHECK(cudaIpcGetMemHandle(&handle, memory));
    EXPECT(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess) == cudaErrorDeviceUninitialized);

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&memory, 64, origin));
    CHECK(cudaStreamEndCapture(origin, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, origin));
    EXPECT(cudaGraphLaunch(executable, origin) == cudaErrorInvalidValue);
    CHECK(cudaFreeAsync(memory, origin));
    CHECK(cudaGraphLaunch(executable, origin));

    static std::atomic<cudaError_t> inside{cudaSuccess};
    CHECK(cudaLaunchHostFunc(origin, [](void*) { inside = cudaDeviceSynchronize(); }, nullptr));
    CHECK(cudaStreamSynchronize(origin));
    EXPECT(inside == cudaErrorNotPermitted);
}

}  // namespace

int main() {
    refuse_launches();
    refuse_captures();
    refuse_memory();
}

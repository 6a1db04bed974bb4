// A healthy program that uses much of the runtime, and checks the bytes that it moves.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <numeric>
#include <thread>

#include "check.hpp"

__device__ int counter = 7;
__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int everywhere = 3;

__global__ void work(int* out) { *out = counter + table[*out] + everywhere; }

extern "C" {
int cublasCreate_v2(void** handle);
int cublasSetVector(int count, int element, const void* from, int from_step, void* to, int to_step);
int cublasGetMatrix(int rows, int columns, int element, const void* from, int from_step, void* to, int to_step);
int cublasSdot_v2(void* handle, int count, const void* x, int x_step, const void* y, int y_step, float* result);
}

namespace {

using Numbers = std::array<int, 24>;
const auto* const work_kernel = reinterpret_cast<const void*>(work);

Numbers counting() {
    Numbers numbers{};
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

int first_of(const void* memory) {
    int value = 0;
    CHECK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

void* freed_range(std::size_t size) {
    void* memory = nullptr;
    CHECK(cudaMalloc(&memory, size));
    CHECK(cudaFree(memory));
    return memory;
}

void use_symbols() {
    Numbers numbers = counting();
    void* address = nullptr;
    std::size_t size = 0;
    CHECK(cudaGetSymbolAddress(&address, static_cast<const void*>(&counter)));
    CHECK(cudaGetSymbolSize(&size, static_cast<const void*>(table)));
    EXPECT(first_of(address) == 7 && size == sizeof table && everywhere == 3);
    CHECK(cudaMemcpyToSymbolAsync(static_cast<const void*>(table), &numbers[9], 4, 8, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyFromSymbol(numbers.data(), static_cast<const void*>(table), sizeof table));
    EXPECT(numbers[1] == 2 && numbers[2] == 9 && numbers[3] == 4);
}

void copy_shapes() {
    Numbers numbers = counting(), back{};
    const cudaExtent box{16, 3, 2};
    cudaMemcpy3DParms copy{};
    copy.srcPtr = {numbers.data(), 16, 16, 3};
    copy.extent = box;
    copy.kind = cudaMemcpyDefault;
    CHECK(cudaMalloc3D(&copy.dstPtr, box));
    CHECK(cudaMemcpy3D(&copy));
    const cudaPitchedPtr pitched = copy.dstPtr;
    CHECK(cudaMemset3DAsync(pitched, 0xff, {4, 1, 2}));
    CHECK(cudaMemcpy2D(back.data(), 16, pitched.ptr, pitched.pitch, 16, 6, cudaMemcpyDeviceToHost));
    numbers[0] = numbers[12] = -1;
    EXPECT(pitched.pitch > 16 && back == numbers);

    cudaResourceDesc resource{};
    const cudaTextureDesc sampling{};
    cudaTextureObject_t texture = 0;
    const cudaChannelFormatDesc format = cudaCreateChannelDesc(32, 0, 0, 0, cudaChannelFormatKindSigned);
    cudaArray_t& array = resource.res.array.array;
    CHECK(cudaMallocArray(&array, &format, 4, 6));
    CHECK(cudaMemcpy2DToArray(array, 0, 0, pitched.ptr, pitched.pitch, 16, 6, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemcpy2DFromArray(back.data(), 4, array, 8, 1, 4, 2, cudaMemcpyDeviceToHost));
    EXPECT(back[0] == 6 && back[1] == 10);
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFreeArray(array));

    void* elsewhere = nullptr;
    CHECK(cudaSetDevice(1));
    CHECK(cudaMalloc(&elsewhere, 4));
    CHECK(cudaMemcpyPeer(elsewhere, 1, pitched.ptr, 0, 4));
    EXPECT(first_of(elsewhere) == -1);
    CHECK(cudaSetDevice(0));

    void* blas = nullptr;
    float product = 0;
    CHECK(cublasCreate_v2(&blas));
    CHECK(cublasSetVector(6, 4, &numbers[1], 2, pitched.ptr, 1));
    CHECK(cublasGetMatrix(2, 2, 4, pitched.ptr, 3, back.data(), 2));
    EXPECT(back[0] == 1 && back[1] == 3 && back[2] == 7 && back[3] == 9);
    CHECK(cublasSdot_v2(blas, 6, pitched.ptr, 1, pitched.ptr, 1, &product));
}

void use_pools(cudaStream_t stream) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t pool = nullptr;
    int *first = nullptr, *second = nullptr;
    unsigned long long used = 0;
    void* freed = freed_range(3 << 20);
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaMallocFromPoolAsync(reinterpret_cast<void**>(&first), 3 << 20, pool, stream));
    CHECK(cudaFreeAsync(first, stream));
    CHECK(cudaMallocFromPoolAsync(reinterpret_cast<void**>(&second), 3 << 20, pool, stream));
    work<<<1, 1, 0, stream>>>(second);
    CHECK(cudaMemsetAsync(second, 1, 4, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
    EXPECT(first == freed && second == first && used == 3 << 20 && first_of(second) == 0x01010101);
    CHECK(cudaMemPoolDestroy(pool));

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    freed = freed_range(5 << 20);
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&first, 5 << 20, stream));
    work<<<1, 1, 0, stream>>>(first);
    CHECK(cudaMemsetAsync(first, 2, 4, stream));
    CHECK(cudaMemcpyAsync(second, first, 4, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaFreeAsync(first, stream));
    int* third = nullptr;
    CHECK(cudaMallocAsync(&third, 1 << 20, stream));
    CHECK(cudaMemsetAsync(third, 3, 4, stream));
    CHECK(cudaFreeAsync(third, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    for (int round = 0; round < 2; ++round) CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    EXPECT(first == freed && third == first && first_of(second) == 0x02020202);
}

void launch_in_other_ways(cudaStream_t stream) {
    int* managed = nullptr;
    void* arguments = &managed;
    int blocks = 0;
    std::size_t limit = 0;
    cudaDeviceProp device{};
    cudaPointerAttributes pointer{};
    CHECK(cudaGetDeviceProperties(&device, 0));
    CHECK(cudaMallocManaged(&managed, 4));
    CHECK(cudaPointerGetAttributes(&pointer, managed));
    EXPECT(device.cooperativeLaunch == 1 && device.managedMemory == 1 && pointer.type == cudaMemoryTypeManaged);
    CHECK(cudaMemAdvise(managed, 4, cudaMemAdviseSetReadMostly, {}));
    CHECK(cudaMemPrefetchAsync(managed, 4, {cudaMemLocationTypeDevice, 0}, 0, stream));
    CHECK(cudaStreamAttachMemAsync(stream, static_cast<void*>(managed)));
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    CHECK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, work_kernel, 256, 0));
    EXPECT(limit == 4096 && blocks == 8);
    CHECK(cudaLaunchCooperativeKernel(work_kernel, blocks * device.multiProcessorCount, 256, &arguments, 0, stream));

    cudaKernel_t kernel = nullptr;
    CHECK(cudaGetKernel(&kernel, work_kernel));
    CHECK(cudaLaunchKernel(static_cast<const void*>(kernel), 1, 1, &arguments, 0, stream));

    // The program waits for this without calling CUDA.
    static std::atomic<bool> is_called{false};
    const auto callback = [](cudaStream_t, cudaError_t status, void*) { is_called = status == cudaSuccess; };
    CHECK(cudaStreamAddCallback(stream, callback, nullptr, 0));
    while (!is_called) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

struct Handles {
    cudaIpcMemHandle_t memory;
    cudaIpcEventHandle_t event;
};

int be_the_peer(int from_parent) {
    Handles handles{};
    int* memory = nullptr;
    cudaEvent_t filled = nullptr;
    EXPECT(read(from_parent, &handles, sizeof handles) == sizeof handles);
    void* freed = freed_range(1 << 20);
    CHECK(cudaIpcOpenMemHandle(reinterpret_cast<void**>(&memory), handles.memory, cudaIpcMemLazyEnablePeerAccess));
    CHECK(cudaIpcOpenEventHandle(&filled, handles.event));
    CHECK(cudaStreamWaitEvent(nullptr, filled));
    EXPECT(memory == freed && first_of(memory) == 0x05050505);
    work<<<1, 1>>>(memory);
    CHECK(cudaMemset(memory, 6, 4));
    CHECK(cudaIpcCloseMemHandle(memory));
    return 0;
}

void share_with(pid_t peer, int to_peer, cudaStream_t stream) {
    Handles handles{};
    void* memory = nullptr;
    cudaEvent_t filled = nullptr;
    int status = -1;
    CHECK(cudaMalloc(&memory, 1 << 20));
    CHECK(cudaEventCreateWithFlags(&filled, cudaEventInterprocess | cudaEventDisableTiming));
    CHECK(cudaIpcGetMemHandle(&handles.memory, memory));
    CHECK(cudaMemsetAsync(memory, 5, 4, stream));
    CHECK(cudaEventRecord(filled, stream));
    CHECK(cudaIpcGetEventHandle(&handles.event, filled));
    EXPECT(write(to_peer, &handles, sizeof handles) == sizeof handles);
    EXPECT(waitpid(peer, &status, 0) == peer && status == 0 && first_of(memory) == 0x06060606);
}

}  // namespace

int main() {
    std::array<int, 2> channel{};
    CHECK(pipe(channel.data()));
    const pid_t peer = fork();
    CHECK(close(channel[peer == 0 ? 1 : 0]));
    if (peer == 0) return be_the_peer(channel[0]);
    cudaStream_t stream = nullptr;
    unsigned flags = 0;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaStreamGetFlags(stream, &flags));
    EXPECT(flags == cudaStreamNonBlocking);
    use_symbols();
    copy_shapes();
    use_pools(stream);
    launch_in_other_ways(stream);
    share_with(peer, channel[1], stream);
    CHECK(cudaDeviceReset());
    use_symbols();
    CHECK(cudaGetLastError());
}

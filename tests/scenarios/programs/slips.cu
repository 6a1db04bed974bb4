// Makes the everyday mistake that argv[1] names.
#include <array>
#include <string_view>

#include "check.hpp"

__constant__ float gains[16];  // NOLINT(modernize-avoid-c-arrays)

__global__ void add(float* sums, const float* terms, int count) { sums[threadIdx.x] += terms[count]; }

__global__ void stage(float* data) {
    extern __shared__ float tile[];  // NOLINT(modernize-avoid-c-arrays)
    data[0] = tile[threadIdx.x];
}

namespace {

constexpr int count = 1000;
std::array<float, count> host;

float* allocate(std::size_t bytes) {
    float* memory = nullptr;
    CHECK(cudaMalloc(&memory, bytes));
    return memory;
}

struct Owner {  // NOLINT(cppcoreguidelines-special-member-functions): that is the mistake
    float* memory = allocate(sizeof host);
    ~Owner() { cudaFree(memory); }
};

void launch(std::string_view what, float* whole) {
    if (what == "bytes") add<<<4, 256>>>(allocate(count), whole, count);
    if (what == "sizeof") add<<<4, 256>>>(allocate(sizeof(void*)), whole, count);
    if (what == "short") add<<<4, 256>>>(whole, allocate(sizeof host / 2), count);
    if (what == "unguarded") add<<<4, 256>>>(whole, whole, count);
    if (what == "fitting") add<<<4, 250>>>(allocate(sizeof(float)), whole, count);
    if (what == "no-shared" || what == "shared") stage<<<1, 32, what == "shared" ? 128 : 0>>>(whole);
    if (what == "swapped") add<<<256, 2048>>>(whole, whole, count);
    if (what == "reset") CHECK(cudaDeviceReset());
    if (what == "reset") add<<<1, 1>>>(whole, whole, count);
    if (what != "owner") return;
    const Owner owner;
    static_cast<void>(Owner(owner));
    add<<<1, 1>>>(owner.memory, whole, count);
}

void copy(std::string_view what, float* whole) {
    if (what == "symbol-name") CHECK(cudaMemcpyToSymbol("gains", host.data(), 4));
    if (what == "symbol-size") CHECK(cudaMemcpyToSymbol(gains, host.data(), 64, 4));
    if (what == "fill-host") CHECK(cudaMemset(host.data(), 0, 4));
    if (what == "address-of") CHECK(cudaMemcpy(static_cast<void*>(&whole), host.data(), 4, cudaMemcpyHostToDevice));
    if (what == "pitch") CHECK(cudaMemcpy2D(whole, 400, host.data(), 100, 400, 2, cudaMemcpyHostToDevice));
    if (what == "rows") CHECK(cudaMemcpy2D(whole, 512, host.data(), 400, 400, 9, cudaMemcpyHostToDevice));
    if (what == "prefetch") CHECK(cudaMemPrefetchAsync(whole, 4, {cudaMemLocationTypeDevice, 0}, 0));
}

void use_handles(std::string_view what, float* whole) {
    cudaStream_t stream = nullptr;
    cudaEvent_t event = nullptr;
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaEventCreate(&event));
    if (what == "unrecorded") CHECK(cudaEventElapsedTime(host.data(), event, event));
    if (what == "destroyed") CHECK(cudaStreamDestroy(stream));
    if (what == "destroyed") stage<<<1, 1, 4, stream>>>(whole);
    if (what == "capture-default") CHECK(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
    if (what == "capture-none") CHECK(cudaStreamEndCapture(stream, &graph));
    if (what == "capture-twice" || what == "capture-wait")
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    if (what == "capture-twice") CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    if (what == "capture-wait") CHECK(cudaStreamSynchronize(stream));
    void* argument = static_cast<void*>(&whole);
    if (what == "cooperative")
        CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(stage), 1 << 20, 32, &argument, 4, nullptr));
}

}  // namespace

int main(int, char** words) {
    float* whole = allocate(sizeof host);
    while (std::string_view(words[1]) == "leak") allocate(1 << 30);
    use_handles(words[1], whole);
    copy(words[1], whole);
    launch(words[1], whole);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

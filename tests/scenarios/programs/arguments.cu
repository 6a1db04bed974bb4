// Hands a kernel a pointer by the route that argv[1] names. argv[2] says what it points to.
#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>

struct Image {
    int width, height;
    float* pixels;
};

struct Scene {
    float exposure;
    Image layers[2];
};

struct Mirrored {
    float* on_host;
    float* on_gpu;
};

struct Large {
    char padding[1024];
    float* last;
};

__device__ float weights[16];
namespace tables {
__constant__ float gains[16];
}
namespace {
std::array<float, 16> samples;
}

__global__ void touch_plain(float* data, int count, float factor, bool clamp) {
    data[threadIdx.x] = clamp ? factor : static_cast<float>(count);
}
__global__ void touch_scene(Scene scene) { scene.layers[1].pixels[0] = scene.exposure; }
__global__ void touch_mirrored(Mirrored buffer) { buffer.on_gpu[0] = 1; }
__global__ void touch_large(Large large) { large.last[0] = 1; }
__global__ void touch_reference(const Image& image) { image.pixels[0] = 1; }
extern "C" __global__ void touch_c(int count, float* data) { data[count] = 1; }

template <typename Body>
__global__ void touch_each(int count, Body body) {
    if (static_cast<int>(threadIdx.x) < count) body(threadIdx.x);
}

template <typename Body>
void for_all(int count, Body body) {
    touch_each<<<1, 32>>>(count, body);  // <- wrapper
}

void brighten(float* data) {
    for_all(16, [=] __device__(int index) { data[index] += 1; });  // <- caller
}

struct Solver {
    float* field;

    void step() {
        for_all(16, [this] __device__(int index) { field[index] = 0; });
    }
};

// Before the pointer's own memory, so that it does not take a freed address.
float* good;

float* pointer_to(std::string_view what) {
    float* data = nullptr;
    cudaMalloc(&good, 64);
    if (what == "host") return static_cast<float*>(std::calloc(16, sizeof(float)));
    if (what == "global") return samples.data();
    if (what == "device-variable") return weights;
    if (what == "constant") return tables::gains;
    cudaMalloc(&data, 64);                // <- allocate
    if (what == "freed") cudaFree(data);  // <- free
    return data;
}

int main(int, char** words) {
    const std::string_view route = words[1];
    float* data = pointer_to(words[2]);
    if (route == "plain") touch_plain<<<dim3(2, 3), 4, 128>>>(data, -16, 0.5F, true);  // <- plain
    if (route == "struct") touch_scene<<<1, 1>>>({1.5F, {{4, 4, good}, {8, 2, data}}});
    if (route == "mirrored") touch_mirrored<<<1, 1>>>({data, good});
    if (route == "large") touch_large<<<1, 1>>>({{}, data});
    if (route == "reference") touch_reference<<<1, 1>>>({4, 4, data});
    if (route == "c") touch_c<<<1, 1>>>(7, data);
    if (route == "lambda") brighten(data);  // <- main
    if (route == "this") Solver{data}.step();
    if (route == "copy") return cudaMemcpy(data, samples.data(), 64, cudaMemcpyHostToDevice) != cudaSuccess ? 1 : 0;
    for (int step = 0; route == "loop" && step < 30000; ++step) touch_c<<<1, 1>>>(step, data);
    return cudaDeviceSynchronize() != cudaSuccess ? 1 : 0;
}

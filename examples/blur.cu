// Allocates `count` bytes where it needs `count` floats, so its kernel reads past the buffer.
#include <cstdio>

__device__ float mean_around(const float* values, int index) {
    const float sum = values[index] + values[index + 1];
    return sum / 2;
}

__global__ void blur(const float* values, float* blurred, int count) {
    const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (index + 1 < count) blurred[index] = mean_around(values, index);
}

int main() {
    const int count = 1 << 24;
    float* values = nullptr;
    float* blurred = nullptr;
    cudaMalloc(&values, count);
    cudaMalloc(&blurred, count * sizeof(float));
    blur<<<count / 256, 256>>>(values, blurred, count);
    std::puts(cudaGetErrorString(cudaDeviceSynchronize()));
}

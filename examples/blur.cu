// Allocates `count` bytes where it needs `count` floats, so its second kernel runs past the buffer.
#include <cstdio>

__global__ void fill(float* values, int count) {
    const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (index < count) values[index] = 1;
}

__device__ float mean_around(const float* values, int index) { return (values[index] + values[index + 1]) / 2; }

__global__ void blur(const float* values, float* blurred, int count) {
    const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (index + 1 < count) blurred[index] = mean_around(values, index);
}

int main() {
    const int count = 1 << 24;
    float* values = nullptr;
    float* blurred = nullptr;
    cudaMalloc(&values, count * sizeof(float));
    cudaMalloc(&blurred, count);
    fill<<<count / 256, 256>>>(values, count);
    blur<<<count / 256, 256>>>(values, blurred, count);
    const cudaError_t status = cudaDeviceSynchronize();
    std::puts(cudaGetErrorString(status));
    return status == cudaSuccess ? 0 : 1;
}

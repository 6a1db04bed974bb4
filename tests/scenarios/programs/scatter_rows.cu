// scatter_rows KERNEL COUNT POSITION: kernels with the names and parameters of PyTorch 2.14's get COUNT indices
// into 10 rows. The one at POSITION is 12. With a further argument, a slow kernel comes first.
#include <string>
#include <vector>

#include "check.hpp"

template <int Alignment, typename Value, typename Index>
__global__ void vectorized_scatter_add_kernel(Value*, const Value*, const Index*, int, long, long, long, long, int,
                                              int) {}

template <typename Value, typename Index>
__global__ void tma_scatter_add_kernel(Value*, const Value*, const Index*, int, int, long, long, long, int, int) {}

__global__ void slow() {}

int main(int count, char** arguments) {
    std::vector<long> ids(std::stoul(arguments[2]));
    ids.at(std::stoul(arguments[3])) = 12;
    const int size = static_cast<int>(ids.size());
    long* indices = nullptr;
    float* rows = nullptr;
    CHECK(cudaMalloc(&indices, ids.size() * sizeof(long)) || cudaMalloc(&rows, 160));
    CHECK(cudaMemcpy(indices, ids.data(), ids.size() * sizeof(long), cudaMemcpyHostToDevice));
    if (count > 4) slow<<<1, 1>>>();
    if (arguments[1] == std::string("tma")) {
        tma_scatter_add_kernel<float, long><<<1, 64>>>(rows, rows, indices, size, 4, 10, 4, 4, 1, 4);
    } else {
        vectorized_scatter_add_kernel<16, float, long><<<1, 64>>>(rows, rows, indices, size, 16, 10, 16, 16, 1, 1);
    }
    CHECK(cudaDeviceSynchronize());
}

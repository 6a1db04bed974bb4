// one_request MIB: allocates that much, and runs a kernel on it.
#include "check.hpp"

__global__ void fill(float*) {}

int main(int, char** arguments) {
    float* values = nullptr;
    CHECK(cudaMalloc(&values, std::strtoul(arguments[1], nullptr, 10) << 20));  // <- allocate
    fill<<<1, 1>>>(values);                                                     // <- fill
    CHECK(cudaDeviceSynchronize());
}

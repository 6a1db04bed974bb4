#include "libraries/blas.hpp"

using namespace sim;

extern "C" {

std::size_t cublasLtGetVersion() { return std::size_t{CUDA_VERSION} * 10; }

// Nothing is computed, so a descriptor holds nothing.
BlasStatus cublasLtCreate(void** descriptor) {
    static int empty;
    *descriptor = &empty;
    return success;
}

[[gnu::alias("cublasLtCreate")]] decltype(cublasLtCreate) cublasLtMatmulDescCreate;
[[gnu::alias("cublasLtCreate")]] decltype(cublasLtCreate) cublasLtMatmulPreferenceCreate;

// A program may tell these apart by their addresses, which come back once they are destroyed.
BlasStatus cublasLtMatrixLayoutCreate(char** descriptor) {
    *descriptor = new char;
    return success;
}

BlasStatus cublasLtMatrixLayoutDestroy(const char* descriptor) {
    delete descriptor;
    return success;
}

BlasStatus cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void* results,
                                          int* count) {
    constexpr std::size_t result_size = 96;
    std::memset(results, 0, result_size);
    *count = 1;
    return success;
}

BlasStatus cublasLtMatmul(void*, void*, void*, void*, void*, void*, void*, void*, void*, void*, void* result, void*,
                          void*, void*, std::size_t, CUstream stream) {
    return launch_product(stream, result);
}
}

// Multiplies 64x32 by 32x16 in the way that argv[1] names. The next three arguments are the bytes of A, B and the
// result.
#include <cuda_runtime_api.h>
#include <library_types.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>

// cuBLAS's headers are not among the prerequisites.
extern "C" {
int cublasCreate_v2(void**);
int cublasSgemm_v2(void*, int, int, int, int, int, const float*, void*, int, void*, int, const float*, void*, int);
int cublasSgemv_v2(void*, int, int, int, const float*, void*, int, void*, int, const float*, void*, int);
int cublasSgemmStridedBatched(void*, int, int, int, int, int, const float*, void*, int, long long, void*, int,
                              long long, const float*, void*, int, long long, int);
int cublasGemmEx(void*, int, int, int, int, int, const float*, void*, int, int, void*, int, int, const float*, void*,
                 int, int, int, int);
int cublasLtCreate(void**);
int cublasLtMatmulDescCreate(void**, int, int);
int cublasLtMatrixLayoutCreate(void**, int, std::uint64_t, std::uint64_t, std::int64_t);
int cublasLtMatrixLayoutSetAttribute(void*, int, const void*, std::size_t);
int cublasLtMatrixLayoutDestroy(void*);
int cublasLtMatmul(void*, void*, const float*, void*, void*, void*, void*, const float*, void*, void*, void*, void*,
                   void*, void*, std::size_t, void*);
}

namespace {

constexpr int m = 64, n = 16, k = 32;
constexpr int compute_in_float = 68, any_algorithm = -1;
constexpr float one = 1;

void* describe(int rows, int columns, bool is_by_rows) {
    constexpr int order_attribute = 1, leading_attribute = 4, by_rows = 1;
    constexpr std::int64_t leading = 100;
    void* layout = nullptr;
    cublasLtMatrixLayoutCreate(&layout, CUDA_R_16F, rows, columns, rows);
    if (!is_by_rows) return layout;
    cublasLtMatrixLayoutSetAttribute(layout, order_attribute, &by_rows, sizeof by_rows);
    cublasLtMatrixLayoutSetAttribute(layout, leading_attribute, &leading, sizeof leading);
    return layout;
}

void multiply_by_descriptors(void* a, void* b, void* c, bool is_by_rows) {
    void *handle = nullptr, *product = nullptr;
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&product, compute_in_float, CUDA_R_32F);
    cublasLtMatrixLayoutDestroy(describe(1000, 1000, false));
    void* result = describe(m, n, is_by_rows);
    cublasLtMatmul(handle, product, &one, a, describe(m, k, is_by_rows), b, describe(k, n, is_by_rows), &one, c, result,
                   c, result, nullptr, nullptr, 0, nullptr);
}

}  // namespace

int main(int, char** words) {
    const std::string_view how = words[1];
    std::array<void*, 3> operands{};
    for (std::size_t index = 0; index < operands.size(); ++index)
        cudaMalloc(&operands.at(index), std::strtoul(words[index + 2], nullptr, 10));
    const auto [a, b, c] = operands;
    void* handle = nullptr;
    cublasCreate_v2(&handle);
    if (how == "gemm") cublasSgemm_v2(handle, 0, 0, m, n, k, &one, a, m, b, k, &one, c, m);
    if (how == "transposed") cublasSgemm_v2(handle, 1, 0, m, n, k, &one, a, m, b, k, &one, c, m);
    if (how == "gemv") cublasSgemv_v2(handle, 0, m, k, &one, a, m, b, 2, &one, c, 1);
    if (how == "batched")
        cublasSgemmStridedBatched(handle, 0, 0, m, n, k, &one, a, m, 0, b, k, 512, &one, c, m, 1024, 3);
    if (how == "typed") {
        cublasGemmEx(handle, 0, 0, m, n, k, &one, a, CUDA_R_16F, m, b, CUDA_R_16F, k, &one, c, CUDA_R_32F, m,
                     compute_in_float, any_algorithm);
    }
    if (how.starts_with("lt")) multiply_by_descriptors(a, b, c, how == "lt-rows");
    return cudaDeviceSynchronize() != cudaSuccess ? 1 : 0;
}

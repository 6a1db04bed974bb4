// Multiplies 64x32 by 32x16 in the way that argv[1] names. The next three arguments are the bytes of A, B and the result.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <array>
#include <cstdlib>
#include <string_view>

namespace {

constexpr int m = 64, n = 16, k = 32;
constexpr float one = 1;

cublasLtMatrixLayout_t describe(int rows, int columns, bool is_by_rows) {
    cublasLtMatrixLayout_t layout = nullptr;
    cublasLtMatrixLayoutCreate(&layout, CUDA_R_16F, rows, columns, rows);
    if (!is_by_rows) return layout;
    constexpr cublasLtOrder_t order = CUBLASLT_ORDER_ROW;
    constexpr std::int64_t leading = 100;
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order);
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_LD, &leading, sizeof leading);
    return layout;
}

void multiply_by_descriptors(const float* a, const float* b, float* c, bool is_by_rows) {
    cublasLtHandle_t handle = nullptr;
    cublasLtMatmulDesc_t product = nullptr;
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatrixLayoutDestroy(describe(1000, 1000, false));
    cublasLtMatrixLayout_t result = describe(m, n, is_by_rows);
    cublasLtMatmul(handle, product, &one, a, describe(m, k, is_by_rows), b, describe(k, n, is_by_rows), &one, c, result,
                   c, result, nullptr, nullptr, 0, nullptr);
}

}  // namespace

int main(int, char** words) {
    const std::string_view how = words[1];
    std::array<float*, 3> operands{};
    for (std::size_t index = 0; index < operands.size(); ++index)
        cudaMalloc(&operands.at(index), std::strtoul(words[index + 2], nullptr, 10));
    const auto [a, b, c] = operands;
    cublasHandle_t handle = nullptr;
    cublasCreate(&handle);
    constexpr cublasOperation_t plain = CUBLAS_OP_N;
    if (how == "gemm") cublasSgemm(handle, plain, plain, m, n, k, &one, a, m, b, k, &one, c, m);
    if (how == "transposed") cublasSgemm(handle, CUBLAS_OP_T, plain, m, n, k, &one, a, m, b, k, &one, c, m);
    if (how == "gemv") cublasSgemv(handle, plain, m, k, &one, a, m, b, 2, &one, c, 1);
    if (how == "batched")
        cublasSgemmStridedBatched(handle, plain, plain, m, n, k, &one, a, m, 0, b, k, 512, &one, c, m, 1024, 3);
    if (how == "typed") {
        cublasGemmEx(handle, plain, plain, m, n, k, &one, a, CUDA_R_16F, m, b, CUDA_R_16F, k, &one, c, CUDA_R_32F, m,
                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    }
    if (how.starts_with("lt")) multiply_by_descriptors(a, b, c, how == "lt-rows");
    return cudaDeviceSynchronize() != cudaSuccess ? 1 : 0;
}

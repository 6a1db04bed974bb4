#include "libraries/blas.hpp"
#include "statuses.hpp"

using namespace sim;

namespace {

constexpr std::size_t workspace_bytes = 4 << 20;

struct Product {
    int transpose_a, transpose_b, m, n, k, lda, ldb, ldc;
};

BlasStatus multiply(const BlasHandle* handle, const Product& sizes, void* result) {
    if (handle == nullptr) return not_initialized;
    const bool is_valid = std::min({sizes.m, sizes.n, sizes.k}) >= 0 && sizes.ldc >= std::max(1, sizes.m) &&
                          sizes.lda >= std::max(1, sizes.transpose_a != 0 ? sizes.k : sizes.m) &&
                          sizes.ldb >= std::max(1, sizes.transpose_b != 0 ? sizes.n : sizes.k);
    return is_valid ? launch_product(handle->stream, result) : invalid_value;
}

bool supports(int a_type, int b_type) {
    constexpr int bfloat16 = 14;
    CUdevice device = 0;
    int major = 0;
    if (a_type != bfloat16) return a_type == b_type;
    DRIVER(cuCtxGetDevice)(&device);
    DRIVER(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    return a_type == b_type && major >= 8;
}

}  // namespace

extern "C" {

// A dead context and a lack of memory give one status, which hides the reason.
BlasStatus cublasCreate_v2(BlasHandle** handle) {
    if (!enter_context()) return not_initialized;
    BlasHandle made;
    if (DRIVER(cuCtxSynchronize)() != CUDA_SUCCESS ||
        DRIVER(cuMemAlloc)(&made.workspace, workspace_bytes) != CUDA_SUCCESS) {
        return has_quirk("cublas-not-initialized") ? not_initialized : alloc_failed;
    }
    *handle = new BlasHandle(made);
    return success;
}

BlasStatus cublasDestroy_v2(BlasHandle* handle) {
    if (handle == nullptr) return not_initialized;
    DRIVER(cuMemFree)(handle->workspace);
    delete handle;
    return success;
}

BlasStatus cublasSetStream_v2(BlasHandle* handle, CUstream stream) {
    if (handle == nullptr) return not_initialized;
    handle->stream = stream;
    return success;
}

BlasStatus cublasGetMathMode(BlasHandle*, int* mode) {
    *mode = 0;
    return success;
}

[[gnu::alias("cublasGetMathMode")]] decltype(cublasGetMathMode) cublasGetPointerMode_v2;

const char* cublasGetStatusName(int status) { return describe_status(status).name; }

BlasStatus cublasSgemm_v2(BlasHandle* handle, int transpose_a, int transpose_b, int m, int n, int k, const void*,
                          const void*, int lda, const void*, int ldb, const void*, void* c, int ldc) {
    return multiply(handle, {transpose_a, transpose_b, m, n, k, lda, ldb, ldc}, c);
}

BlasStatus cublasSgemmStridedBatched(BlasHandle* handle, int transpose_a, int transpose_b, int m, int n, int k,
                                     const void*, const void*, int lda, long long, const void*, int ldb, long long,
                                     const void*, void* c, int ldc) {
    return multiply(handle, {transpose_a, transpose_b, m, n, k, lda, ldb, ldc}, c);
}

BlasStatus cublasGemmEx(BlasHandle* handle, int transpose_a, int transpose_b, int m, int n, int k, const void*,
                        const void*, int a_type, int lda, const void*, int b_type, int ldb, const void*, void* c, int,
                        int ldc) {
    if (!supports(a_type, b_type)) return not_supported;
    return multiply(handle, {transpose_a, transpose_b, m, n, k, lda, ldb, ldc}, c);
}

BlasStatus cublasGemmStridedBatchedEx(BlasHandle* handle, int transpose_a, int transpose_b, int m, int n, int k,
                                      const void*, const void*, int a_type, int lda, long long, const void*, int b_type,
                                      int ldb, long long, const void*, void* c, int, int ldc) {
    if (!supports(a_type, b_type)) return not_supported;
    return multiply(handle, {transpose_a, transpose_b, m, n, k, lda, ldb, ldc}, c);
}

BlasStatus cublasSgemv_v2(BlasHandle* handle, int, int m, int n, const void*, const void*, int lda, const void*, int,
                          const void*, void* y) {
    return multiply(handle, {0, 0, m, 1, n, lda, std::max(n, 1), std::max(m, 1)}, y);
}

[[gnu::alias("cublasSgemm_v2")]] decltype(cublasSgemm_v2) cublasDgemm_v2;
[[gnu::alias("cublasSgemv_v2")]] decltype(cublasSgemv_v2) cublasDgemv_v2;
[[gnu::alias("cublasGemmEx")]] decltype(cublasGemmEx) cublasSgemmEx;
[[gnu::alias("cublasSgemmStridedBatched")]] decltype(cublasSgemmStridedBatched) cublasDgemmStridedBatched;
}

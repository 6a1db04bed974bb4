// cuBLAS's copies of vectors and matrices, which move the bytes, and its level 1, which only launches.
#include <optional>

#include "libraries/blas.hpp"

using namespace sim;

namespace {

constexpr auto mapping_error = static_cast<BlasStatus>(11);

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// Column by column. A vector is one row.
BlasStatus copy_matrix(int rows, int columns, int element, const void* from, int from_step, void* to, int to_step,
                       std::optional<CUstream> stream = std::nullopt) {
    if (rows < 0 || columns < 0 || element <= 0 || std::min(from_step, to_step) < std::max(rows, 1))
        return invalid_value;
    if (!enter_context()) return not_initialized;
    const auto bytes = [&](int count) { return static_cast<std::size_t>(count) * static_cast<std::size_t>(element); };
    const CUDA_MEMCPY2D shape{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .srcDevice = address_of(from),
                              .srcPitch = bytes(from_step),
                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .dstDevice = address_of(to),
                              .dstPitch = bytes(to_step),
                              .WidthInBytes = bytes(rows),
                              .Height = static_cast<std::size_t>(columns)};
    const CUresult status = stream ? DRIVER(cuMemcpy2DAsync)(&shape, *stream) : DRIVER(cuMemcpy2DUnaligned)(&shape);
    return status == CUDA_SUCCESS ? success : mapping_error;
}

BlasStatus update(const char* kernel, const BlasHandle* handle, int count, void* result) {
    if (handle == nullptr) return not_initialized;
    return count <= 0 || launch_named_kernel(kernel, handle->stream, result) ? success : execution_failed;
}

// A result in host memory makes the call wait. Nothing is computed, so it is zero.
BlasStatus reduce(const char* kernel, const BlasHandle* handle, int count, void* result, std::size_t size) {
    if (const BlasStatus status = update(kernel, handle, count, result)) return status;
    unsigned type = 0;
    CUpointer_attribute which = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    void* answer = &type;
    DRIVER(cuPointerGetAttributes)(1, &which, &answer, address_of(result));
    if (type == CU_MEMORYTYPE_DEVICE) return success;
    if (DRIVER(cuStreamSynchronize)(handle->stream) != CUDA_SUCCESS) return execution_failed;
    std::memset(result, 0, size);
    return success;
}

}  // namespace

#define DEFINE_COPIES(direction)                                                                                   \
    BlasStatus cublas##direction##Vector(int count, int element, const void* from, int from_step, void* to,        \
                                         int to_step) {                                                            \
        return copy_matrix(1, count, element, from, from_step, to, to_step);                                       \
    }                                                                                                              \
    BlasStatus cublas##direction##VectorAsync(int count, int element, const void* from, int from_step, void* to,   \
                                              int to_step, CUstream stream) {                                      \
        return copy_matrix(1, count, element, from, from_step, to, to_step, stream);                               \
    }                                                                                                              \
    BlasStatus cublas##direction##Matrix(int rows, int columns, int element, const void* from, int from_step,      \
                                         void* to, int to_step) {                                                  \
        return copy_matrix(rows, columns, element, from, from_step, to, to_step);                                  \
    }                                                                                                              \
    BlasStatus cublas##direction##MatrixAsync(int rows, int columns, int element, const void* from, int from_step, \
                                              void* to, int to_step, CUstream stream) {                            \
        return copy_matrix(rows, columns, element, from, from_step, to, to_step, stream);                          \
    }

#define DEFINE_LEVEL_1(letter, small_letter, size)                                                              \
    BlasStatus cublas##letter##axpy_v2(BlasHandle* handle, int count, const void*, const void*, int, void* y) { \
        return update("simulated_axpy", handle, count, y);                                                      \
    }                                                                                                           \
    BlasStatus cublas##letter##scal_v2(BlasHandle* handle, int count, const void*, void* x) {                   \
        return update("simulated_scal", handle, count, x);                                                      \
    }                                                                                                           \
    BlasStatus cublas##letter##copy_v2(BlasHandle* handle, int count, const void*, int, void* y) {              \
        return update("simulated_copy", handle, count, y);                                                      \
    }                                                                                                           \
    BlasStatus cublas##letter##swap_v2(BlasHandle* handle, int count, void*, int, void* y) {                    \
        return update("simulated_swap", handle, count, y);                                                      \
    }                                                                                                           \
    BlasStatus cublas##letter##dot_v2(BlasHandle* handle, int count, const void*, int, const void*, int,        \
                                      void* result) {                                                           \
        return reduce("simulated_dot", handle, count, result, size);                                            \
    }                                                                                                           \
    BlasStatus cublas##letter##nrm2_v2(BlasHandle* handle, int count, const void*, int, void* result) {         \
        return reduce("simulated_nrm2", handle, count, result, size);                                           \
    }                                                                                                           \
    BlasStatus cublas##letter##asum_v2(BlasHandle* handle, int count, const void*, int, void* result) {         \
        return reduce("simulated_asum", handle, count, result, size);                                           \
    }                                                                                                           \
    BlasStatus cublasI##small_letter##amax_v2(BlasHandle* handle, int count, const void*, int, int* result) {   \
        return reduce("simulated_amax", handle, count, result, sizeof *result);                                 \
    }                                                                                                           \
    BlasStatus cublasI##small_letter##amin_v2(BlasHandle* handle, int count, const void*, int, int* result) {   \
        return reduce("simulated_amin", handle, count, result, sizeof *result);                                 \
    }

extern "C" {
DEFINE_COPIES(Set)
DEFINE_COPIES(Get)
DEFINE_LEVEL_1(S, s, sizeof(float))
DEFINE_LEVEL_1(D, d, sizeof(double))
}

// As much of nvcc's implicit header as the project's .cu files use, for clang-tidy.
#pragma once
#pragma clang system_header

#include <cuda_runtime_api.h>

#undef __global__
#undef __device__
#undef __host__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))

extern "C" __device__ void* malloc(size_t);
extern "C" __device__ void free(void*);
__device__ float atomicAdd(float*, float);

extern const __device__ uint3 threadIdx, blockIdx, blockDim;
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void* = nullptr);
extern "C" unsigned cudaConfigureCall(dim3, dim3, size_t = 0, void* = nullptr);

template <typename T>
cudaError_t cudaMalloc(T**, size_t);
template <typename T>
cudaError_t cudaHostAlloc(T**, size_t, unsigned);
template <typename T>
cudaError_t cudaMallocHost(T**, size_t);
template <typename T>
cudaError_t cudaMallocManaged(T**, size_t);
template <typename T>
cudaError_t cudaMallocAsync(T**, size_t, cudaStream_t);
template <typename T>
cudaError_t cudaFuncSetAttribute(T*, cudaFuncAttribute, int);
template <typename T>
cudaError_t cudaMemcpyToSymbol(const T&, const void*, size_t, size_t = 0);
extern "C" __device__ void __assert_fail(const char*, const char*, unsigned, const char*);

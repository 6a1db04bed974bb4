#include <bit>

#include "runtime/runtime.hpp"

using namespace sim;

extern "C" {

cudaError_t cudaMalloc(void** pointer, std::size_t size) {
    const std::pair parameters(pointer, size);
    return call({__func__, Needs::context, &parameters}, [&] {
        CUdeviceptr address = 0;
        if (size != 0) check(DRIVER(cuMemAlloc)(&address, size));
        *pointer = reinterpret_cast<void*>(address);
    });
}

cudaError_t cudaFree(void* pointer) {
    WITH_CONTEXT({
        std::size_t unused = 0;  // freeing null still reports a dead context
        check(pointer != nullptr ? DRIVER(cuMemFree)(address_of(pointer)) : DRIVER(cuMemGetInfo)(&unused, &unused));
    });
}

cudaError_t cudaMallocAsync(void** pointer, std::size_t size, cudaStream_t stream) {
    FORWARD(cuMemAllocAsync, as<CUdeviceptr>(pointer), size, stream);
}
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) { FORWARD(cuMemFreeAsync, address_of(pointer), stream); }
cudaError_t cudaMallocManaged(void** pointer, std::size_t size, unsigned flags) {
    WITH_CONTEXT({
        *pointer = nullptr;
        if (size != 0) check(DRIVER(cuMemAllocManaged)(as<CUdeviceptr>(pointer), size, flags));
    });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) { FORWARD(cuMemGetInfo, free, total); }
cudaError_t cudaHostAlloc(void** pointer, std::size_t size, unsigned flags) {
    FORWARD(cuMemHostAlloc, pointer, size, flags);
}
cudaError_t cudaMallocHost(void** pointer, std::size_t size) { FORWARD(cuMemHostAlloc, pointer, size, 0); }
cudaError_t cudaFreeHost(void* pointer) { FORWARD(cuMemFreeHost, pointer); }
cudaError_t cudaHostRegister(void* pointer, std::size_t size, unsigned flags) {
    FORWARD(cuMemHostRegister, pointer, size, flags);
}
cudaError_t cudaHostUnregister(void* pointer) { FORWARD(cuMemHostUnregister, pointer); }

cudaError_t cudaHostGetDevicePointer(void** address, void* pointer, unsigned flags) {
    FORWARD(cuMemHostGetDevicePointer, as<CUdeviceptr>(address), pointer, flags);
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) { FORWARD(cuMemHostGetFlags, flags, pointer); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
    WITH_DRIVER({
        *attributes = {};
        unsigned is_managed = 0;
        std::array which{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                         CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
                         CU_POINTER_ATTRIBUTE_IS_MANAGED};
        std::array<void*, which.size()> values{&attributes->type, &attributes->device, &attributes->devicePointer,
                                               &attributes->hostPointer, &is_managed};
        check(DRIVER(cuPointerGetAttributes)(which.size(), which.data(), values.data(), address_of(pointer)));
        if (is_managed != 0) attributes->type = cudaMemoryTypeManaged;
    });
}

cudaError_t cudaMallocPitch(void** pointer, std::size_t* pitch, std::size_t width, std::size_t height) {
    WITH_CONTEXT({
        *pointer = nullptr;
        *pitch = 0;
        if (width * height != 0) check(DRIVER(cuMemAllocPitch)(as<CUdeviceptr>(pointer), pitch, width, height, 4));
    });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pitched, cudaExtent extent) {
    *pitched = {nullptr, 0, extent.width, extent.height};
    return cudaMallocPitch(&pitched->ptr, &pitched->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, std::size_t size, cudaMemPool_t pool, cudaStream_t stream) {
    FORWARD(cuMemAllocFromPoolAsync, as<CUdeviceptr>(pointer), size, pool, stream);
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
    FORWARD(cuMemPoolCreate, pool, as<const CUmemPoolProps>(properties));
}
cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) { FORWARD(cuMemPoolDestroy, pool); }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t kept) { FORWARD(cuMemPoolTrimTo, pool, kept); }
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
    FORWARD(cuDeviceGetDefaultMemPool, pool, device);
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) { FORWARD(cuDeviceGetMemPool, pool, device); }
cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) { FORWARD(cuDeviceSetMemPool, device, pool); }
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value) {
    FORWARD(cuMemPoolGetAttribute, pool, static_cast<CUmemPool_attribute>(which), value);
}
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value) {
    FORWARD(cuMemPoolSetAttribute, pool, static_cast<CUmemPool_attribute>(which), value);
}
cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const cudaMemAccessDesc* list, std::size_t count) {
    FORWARD(cuMemPoolSetAccess, pool, as<const CUmemAccessDesc>(list), count);
}
cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t pool, cudaMemLocation* location) {
    FORWARD(cuMemPoolGetAccess, as<CUmemAccess_flags>(flags), pool, as<CUmemLocation>(location));
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
    FORWARD(cuIpcGetMemHandle, as<CUipcMemHandle>(handle), address_of(pointer));
}
cudaError_t cudaIpcOpenMemHandle(void** pointer, cudaIpcMemHandle_t handle, unsigned flags) {
    FORWARD(cuIpcOpenMemHandle, as<CUdeviceptr>(pointer), std::bit_cast<CUipcMemHandle>(handle), flags);
}
cudaError_t cudaIpcCloseMemHandle(void* pointer) { FORWARD(cuIpcCloseMemHandle, address_of(pointer)); }
cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t* handle, cudaEvent_t event) {
    FORWARD(cuIpcGetEventHandle, as<CUipcEventHandle>(handle), event);
}
cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t handle) {
    FORWARD(cuIpcOpenEventHandle, event, std::bit_cast<CUipcEventHandle>(handle));
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, std::size_t size, unsigned flags) {
    FORWARD(cuStreamAttachMemAsync, stream, address_of(pointer), size, flags);
}

#if CUDART_VERSION >= 12020
cudaError_t NEWER_FORM(cudaMemAdvise)(const void* pointer, std::size_t size, cudaMemoryAdvise advice,
                                      cudaMemLocation location) {
    FORWARD_AT(12020, cuMemAdvise_v2, address_of(pointer), size, static_cast<CUmem_advise>(advice),
               std::bit_cast<CUmemLocation>(location));
}

cudaError_t NEWER_FORM(cudaMemPrefetchAsync)(const void* pointer, std::size_t size, cudaMemLocation location,
                                             unsigned flags, cudaStream_t stream) {
    FORWARD_AT(12020, cuMemPrefetchAsync_v2, address_of(pointer), size, std::bit_cast<CUmemLocation>(location), flags,
               stream);
}
#endif

#if CUDART_VERSION < 13000
cudaError_t cudaMemAdvise(const void* pointer, std::size_t size, cudaMemoryAdvise advice, int device) {
    FORWARD_AT(8000, cuMemAdvise, address_of(pointer), size, static_cast<CUmem_advise>(advice), device);
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, std::size_t size, int device, cudaStream_t stream) {
    FORWARD_AT(8000, cuMemPrefetchAsync, address_of(pointer), size, device, stream);
}
#endif
}

// The forms of a copy.
#include <bit>
#include <optional>

#include "driver/captures.hpp"
#include "driver/copies.hpp"
#include "driver/memory.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

// No stream means a synchronous copy. Between devices even that does not wait, and to pageable memory any copy does.
void copy(const CUDA_MEMCPY3D& shape, std::optional<CUstream> handle = std::nullopt) {
    if (shape.WidthInBytes * shape.Height * shape.Depth == 0) return;
    const StreamPointer stream = stream_of(handle.value_or(nullptr));
    if (!handle) forbid_capturing(*stream);
    if (stream->capture != nullptr) {
        capture(*stream, work_of({.type = CU_GRAPH_NODE_TYPE_MEMCPY, .memcpy = {.copyParams = shape}}));
        return;
    }
    Copy planned = plan_copy(shape, Pageable::read_now);
    enqueue(stream, std::move(planned.operation));
    if (planned.is_to_pageable || (!handle && !planned.is_within_devices)) synchronize(stream);
}

CUDA_MEMCPY3D linear(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
    return {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
            .srcDevice = from,
            .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
            .dstDevice = to,
            .WidthInBytes = size,
            .Height = 1,
            .Depth = 1};
}

CUDA_MEMCPY3D flat(const CUDA_MEMCPY2D& shape) {
    return {.srcXInBytes = shape.srcXInBytes,
            .srcY = shape.srcY,
            .srcMemoryType = shape.srcMemoryType,
            .srcHost = shape.srcHost,
            .srcDevice = shape.srcDevice,
            .srcArray = shape.srcArray,
            .srcPitch = shape.srcPitch,
            .dstXInBytes = shape.dstXInBytes,
            .dstY = shape.dstY,
            .dstMemoryType = shape.dstMemoryType,
            .dstHost = shape.dstHost,
            .dstDevice = shape.dstDevice,
            .dstArray = shape.dstArray,
            .dstPitch = shape.dstPitch,
            .WidthInBytes = shape.WidthInBytes,
            .Height = shape.Height,
            .Depth = 1};
}

// Its contexts lie in the fields that the plain form reserves.
CUDA_MEMCPY3D without_contexts(const CUDA_MEMCPY3D_PEER& shape) { return std::bit_cast<CUDA_MEMCPY3D>(shape); }

}  // namespace

extern "C" {

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
    API({ copy(linear(to, from, size)); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
    API({ copy(linear(to, from, size), stream); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size) {
    return cuMemcpy(to, address_of(from), size);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t size) { return cuMemcpy(address_of(to), from, size); }

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t size) { return cuMemcpy(to, from, size); }

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, std::size_t size) {
    return cuMemcpy(to, from, size);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t size, CUstream stream) {
    return cuMemcpyAsync(to, address_of(from), size, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t size, CUstream stream) {
    return cuMemcpyAsync(address_of(to), from, size, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
    return cuMemcpyAsync(to, from, size, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, std::size_t size, CUstream stream) {
    return cuMemcpyAsync(to, from, size, stream);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* shape) {
    API({ copy(flat(*shape)); });
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* shape) { return cuMemcpy2D(shape); }

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* shape, CUstream stream) {
    API({ copy(flat(*shape), stream); });
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D* shape) {
    API({ copy(*shape); });
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* shape, CUstream stream) {
    API({ copy(*shape, stream); });
}

CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* shape) {
    API({ copy(without_contexts(*shape)); });
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* shape, CUstream stream) {
    API({ copy(without_contexts(*shape), stream); });
}
}

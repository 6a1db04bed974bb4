// Copies and fills. Addresses are unified, so the direction that a program names is only checked.
#include "runtime/runtime.hpp"

using namespace sim;

namespace {

void check_direction(cudaMemcpyKind kind) {
    if (static_cast<unsigned>(kind) > cudaMemcpyDefault) check(cudaErrorInvalidMemcpyDirection);
}

void copy_bytes(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
    check_direction(kind);
    unsigned type = 0;
    if (kind == cudaMemcpyHostToDevice && size != 0)
        check(DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address_of(to)));
    check(kind == cudaMemcpyDeviceToHost ? DRIVER(cuMemcpyDtoH)(to, address_of(from), size)
                                         : DRIVER(cuMemcpy)(address_of(to), address_of(from), size));
}

void copy_bytes(void* to, const void* from, std::size_t size, cudaMemcpyKind kind, cudaStream_t stream) {
    check_direction(kind);
    check(DRIVER(cuMemcpyAsync)(address_of(to), address_of(from), size, stream));
}

// Rows of memory, or of an array from a place in it.
struct Rows {
    const void* pointer;
    std::size_t pitch;
    cudaArray_const_t array = nullptr;
    std::size_t x_bytes = 0, y = 0;
};

Rows rows_of(cudaArray_const_t array, std::size_t x_bytes, std::size_t y) { return {nullptr, 0, array, x_bytes, y}; }

CUmemorytype memory_type(cudaArray_const_t array) {
    return array != nullptr ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_UNIFIED;
}
CUarray driver_array(cudaArray_const_t array) { return as<CUarray_st>(const_cast<cudaArray*>(array)); }

template <typename... Stream>
void copy_rows(const Rows& to, const Rows& from, std::size_t width, std::size_t height, cudaMemcpyKind kind,
               Stream... stream) {
    check_direction(kind);
    for (const Rows& rows : {to, from}) {
        if (rows.array == nullptr && rows.pitch < width) check(cudaErrorInvalidPitchValue);
    }
    const CUDA_MEMCPY2D shape{from.x_bytes,
                              from.y,
                              memory_type(from.array),
                              nullptr,
                              address_of(from.pointer),
                              driver_array(from.array),
                              from.pitch,
                              to.x_bytes,
                              to.y,
                              memory_type(to.array),
                              nullptr,
                              address_of(to.pointer),
                              driver_array(to.array),
                              to.pitch,
                              width,
                              height};
    if constexpr (sizeof...(stream) == 0) {
        check(DRIVER(cuMemcpy2DUnaligned)(&shape));
    } else {
        check(DRIVER(cuMemcpy2DAsync)(&shape, stream...));
    }
}

// An array's places and widths count elements; other memory's count bytes.
std::size_t element_bytes(cudaArray_t array) {
    cudaChannelFormatDesc format{8};
    if (array != nullptr) check(cudaGetChannelDesc(&format, array));
    return static_cast<std::size_t>(format.x + format.y + format.z + format.w) / 8;
}

// The bytes must be whole rows, or lie within one.
cudaExtent extent_in(cudaArray_const_t array, std::size_t size) {
    cudaExtent extent{};
    check(cudaArrayGetInfo(nullptr, &extent, nullptr, const_cast<cudaArray_t>(array)));
    const std::size_t row = extent.width * element_bytes(const_cast<cudaArray_t>(array));
    if (size > row && size % row != 0) check(cudaErrorInvalidValue);
    return {std::min(size, row), std::max<std::size_t>(size / row, 1), 1};
}

cudaMemcpy3DParms without_devices(const cudaMemcpy3DPeerParms& copy) {
    return {copy.srcArray, copy.srcPos, copy.srcPtr, copy.dstArray,
            copy.dstPos,   copy.dstPtr, copy.extent, cudaMemcpyDefault};
}

template <typename... Stream>
void copy_box(const cudaMemcpy3DParms& copy, Stream... stream) {
    const CUDA_MEMCPY3D shape = for_driver(copy);
    if constexpr (sizeof...(stream) == 0) {
        check(DRIVER(cuMemcpy3D)(&shape));
    } else {
        check(DRIVER(cuMemcpy3DAsync)(&shape, stream...));
    }
}

template <typename... Stream>
void copy_with_array(Rows to, Rows from, std::size_t size, cudaMemcpyKind kind, Stream... stream) {
    const cudaExtent extent = extent_in(to.array != nullptr ? to.array : from.array, size);
    to.pitch = from.pitch = extent.width;
    copy_rows(to, from, extent.width, extent.height, kind, stream...);
}

template <typename... Stream>
void fill_box(const cudaPitchedPtr& to, int value, const cudaExtent& extent, Stream... stream) {
    for (std::size_t z = 0; z < extent.depth; ++z) {
        const CUdeviceptr slice = address_of(to.ptr) + z * to.pitch * to.ysize;
        const auto byte = static_cast<unsigned char>(value);
        if constexpr (sizeof...(stream) == 0) {
            check(DRIVER(cuMemsetD2D8)(slice, to.pitch, byte, extent.width, extent.height));
        } else {
            check(DRIVER(cuMemsetD2D8Async)(slice, to.pitch, byte, extent.width, extent.height, stream...));
        }
    }
}

}  // namespace

CUDA_MEMCPY3D sim::for_driver(const cudaMemcpy3DParms& copy) {
    check_direction(copy.kind);
    const std::size_t from_unit = element_bytes(copy.srcArray), to_unit = element_bytes(copy.dstArray);
    return {.srcXInBytes = copy.srcPos.x * from_unit,
            .srcY = copy.srcPos.y,
            .srcZ = copy.srcPos.z,
            .srcMemoryType = memory_type(copy.srcArray),
            .srcDevice = address_of(copy.srcPtr.ptr),
            .srcArray = driver_array(copy.srcArray),
            .srcPitch = copy.srcPtr.pitch,
            .srcHeight = copy.srcPtr.ysize,
            .dstXInBytes = copy.dstPos.x * to_unit,
            .dstY = copy.dstPos.y,
            .dstZ = copy.dstPos.z,
            .dstMemoryType = memory_type(copy.dstArray),
            .dstDevice = address_of(copy.dstPtr.ptr),
            .dstArray = driver_array(copy.dstArray),
            .dstPitch = copy.dstPtr.pitch,
            .dstHeight = copy.dstPtr.ysize,
            .WidthInBytes = copy.extent.width * std::max(from_unit, to_unit),
            .Height = copy.extent.height,
            .Depth = copy.extent.depth};
}

// A copy's synchronous form and its asynchronous one, which takes a stream last.
#define UNWRAP(...) __VA_ARGS__
#define BOTH_FORMS(name, parameters, function, ...)                   \
    cudaError_t name(UNWRAP parameters) {                             \
        WITH_CONTEXT({ function(__VA_ARGS__); });                     \
    }                                                                 \
    cudaError_t name##Async(UNWRAP parameters, cudaStream_t stream) { \
        WITH_CONTEXT({ function(__VA_ARGS__, stream); });             \
    }

extern "C" {

// clang-format off
BOTH_FORMS(cudaMemcpy, (void* to, const void* from, std::size_t size, cudaMemcpyKind kind),
           copy_bytes, to, from, size, kind)
BOTH_FORMS(cudaMemcpyPeer, (void* to, int, const void* from, int, std::size_t size),
           copy_bytes, to, from, size, cudaMemcpyDeviceToDevice)
BOTH_FORMS(cudaMemcpyToSymbol,
           (const void* symbol, const void* from, std::size_t size, std::size_t offset, cudaMemcpyKind kind),
           copy_bytes, address_in_symbol(symbol, offset, size), from, size, kind)
BOTH_FORMS(cudaMemcpyFromSymbol,
           (void* to, const void* symbol, std::size_t size, std::size_t offset, cudaMemcpyKind kind),
           copy_bytes, to, address_in_symbol(symbol, offset, size), size, kind)
BOTH_FORMS(cudaMemcpy2D,
           (void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
            std::size_t height, cudaMemcpyKind kind),
           copy_rows, {to, to_pitch}, {from, from_pitch}, width, height, kind)
BOTH_FORMS(cudaMemcpy2DToArray,
           (cudaArray_t to, std::size_t x, std::size_t y, const void* from, std::size_t pitch, std::size_t width,
            std::size_t height, cudaMemcpyKind kind),
           copy_rows, rows_of(to, x, y), {from, pitch}, width, height, kind)
BOTH_FORMS(cudaMemcpy2DFromArray,
           (void* to, std::size_t pitch, cudaArray_const_t from, std::size_t x, std::size_t y, std::size_t width,
            std::size_t height, cudaMemcpyKind kind),
           copy_rows, {to, pitch}, rows_of(from, x, y), width, height, kind)
BOTH_FORMS(cudaMemcpyToArray,
           (cudaArray_t to, std::size_t x, std::size_t y, const void* from, std::size_t size, cudaMemcpyKind kind),
           copy_with_array, rows_of(to, x, y), {from}, size, kind)
BOTH_FORMS(cudaMemcpyFromArray,
           (void* to, cudaArray_const_t from, std::size_t x, std::size_t y, std::size_t size, cudaMemcpyKind kind),
           copy_with_array, {to}, rows_of(from, x, y), size, kind)
BOTH_FORMS(cudaMemcpy3D, (const cudaMemcpy3DParms* copy), copy_box, *copy)
BOTH_FORMS(cudaMemcpy3DPeer, (const cudaMemcpy3DPeerParms* copy), copy_box, without_devices(*copy))
BOTH_FORMS(cudaMemset2D, (void* to, std::size_t pitch, int value, std::size_t width, std::size_t height),
           fill_box, {to, pitch}, value, {width, height, 1})
BOTH_FORMS(cudaMemset3D, (cudaPitchedPtr to, int value, cudaExtent extent), fill_box, to, value, extent)
// clang-format on

cudaError_t cudaMemset(void* to, int value, std::size_t size) {
    FORWARD(cuMemsetD8, address_of(to), static_cast<unsigned char>(value), size);
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t size, cudaStream_t stream) {
    FORWARD(cuMemsetD8Async, address_of(to), static_cast<unsigned char>(value), size, stream);
}
}

// Arrays, and texture and surface objects.
#include "runtime/runtime.hpp"

using namespace sim;

namespace {

struct Format {
    cudaChannelFormatKind kind;
    int bits;
    CUarray_format driver;
};

constexpr auto formats = std::to_array<Format>({{cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
                                                {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
                                                {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
                                                {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
                                                {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
                                                {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
                                                {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
                                                {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT}});

CUDA_ARRAY3D_DESCRIPTOR shape_of(const cudaChannelFormatDesc& channels, const cudaExtent& extent, unsigned flags) {
    const auto* format = std::ranges::find_if(
        formats, [&](const Format& one) { return one.kind == channels.f && one.bits == channels.x; });
    if (format == formats.end()) throw Failure{cudaErrorInvalidChannelDescriptor};
    const auto count = static_cast<unsigned>((channels.x + channels.y + channels.z + channels.w) / channels.x);
    return {extent.width, extent.height, extent.depth, format->driver, count, flags};
}

// The driver looks only at what the object refers to, which comes first in each kind.
CUDA_RESOURCE_DESC resource_of(const cudaResourceDesc& resource) {
    CUDA_RESOURCE_DESC converted{static_cast<CUresourcetype>(resource.resType)};
    std::memcpy(&converted.res, &resource.res, sizeof(void*));
    return converted;
}

}  // namespace

extern "C" {

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
    return {x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, cudaExtent extent,
                              unsigned flags) {
    WITH_CONTEXT({
        const CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(*channels, extent, flags);
        check(DRIVER(cuArray3DCreate)(as<CUarray>(array), &shape));
    });
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, std::size_t width,
                            std::size_t height, unsigned flags) {
    return cudaMalloc3DArray(array, channels, {width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array) {
    WITH_CONTEXT({
        if (array != nullptr) check(DRIVER(cuArrayDestroy)(as<CUarray_st>(array)));
    });
}

cudaError_t cudaArrayGetInfo(cudaChannelFormatDesc* channels, cudaExtent* extent, unsigned* flags, cudaArray_t array) {
    WITH_CONTEXT({
        CUDA_ARRAY3D_DESCRIPTOR shape{};
        check(DRIVER(cuArray3DGetDescriptor)(&shape, as<CUarray_st>(array)));
        const Format& format = *std::ranges::find(formats, shape.Format, &Format::driver);
        const auto bits = [&](unsigned channel) { return channel < shape.NumChannels ? format.bits : 0; };
        if (channels != nullptr) *channels = {bits(0), bits(1), bits(2), bits(3), format.kind};
        if (extent != nullptr) *extent = {shape.Width, shape.Height, shape.Depth};
        if (flags != nullptr) *flags = shape.Flags;
    });
}

cudaError_t cudaGetChannelDesc(cudaChannelFormatDesc* channels, cudaArray_const_t array) {
    return cudaArrayGetInfo(channels, nullptr, nullptr, const_cast<cudaArray_t>(array));
}

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* object, const cudaResourceDesc* resource,
                                    const cudaTextureDesc*, const cudaResourceViewDesc*) {
    const CUDA_RESOURCE_DESC converted = resource_of(*resource);
    const CUDA_TEXTURE_DESC sampling{};
    FORWARD(cuTexObjectCreate, object, &converted, &sampling, nullptr);
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* object, const cudaResourceDesc* resource) {
    const CUDA_RESOURCE_DESC converted = resource_of(*resource);
    FORWARD(cuSurfObjectCreate, object, &converted);
}

cudaError_t cudaDestroyTextureObject(cudaTextureObject_t object) { FORWARD(cuTexObjectDestroy, object); }
cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t object) { FORWARD(cuSurfObjectDestroy, object); }
}

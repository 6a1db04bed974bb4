// Arrays, and the texture and surface objects over them. No kernel runs, so nothing is ever sampled.
#include "driver/arrays.hpp"

#include "driver/blocks.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

auto& objects = *new std::set<std::uint64_t>;

std::size_t channel_bytes(CUarray_format format) {
    switch (format) {
        case CU_AD_FORMAT_UNSIGNED_INT8:
        case CU_AD_FORMAT_SIGNED_INT8: return 1;
        case CU_AD_FORMAT_UNSIGNED_INT16:
        case CU_AD_FORMAT_SIGNED_INT16:
        case CU_AD_FORMAT_HALF: return 2;
        case CU_AD_FORMAT_UNSIGNED_INT32:
        case CU_AD_FORMAT_SIGNED_INT32:
        case CU_AD_FORMAT_FLOAT: return 4;
        default: not_modelled("this array format");
    }
}

std::uint64_t new_object(const CUDA_RESOURCE_DESC& resource) {
    healthy_context();
    if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
        Array::of(resource.res.array.hArray);
    } else {
        require(is_known_to_gpu(resource.res.linear.devPtr, 1), CUDA_ERROR_INVALID_VALUE);
    }
    return *objects.insert(new_id()).first;
}

}  // namespace

extern "C" {

CUresult cuArray3DCreate(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
    API({
        Context& context = healthy_context();
        check_unsafe_call();
        require(shape->Width != 0 && (shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4),
                CUDA_ERROR_INVALID_VALUE);
        auto array = std::make_unique<Array>();
        array->shape = *shape;
        array->row_bytes = shape->Width * shape->NumChannels * channel_bytes(shape->Format);
        array->rows = std::max<std::size_t>(shape->Height, 1);
        const std::size_t size = array->row_bytes * array->rows * std::max<std::size_t>(shape->Depth, 1);
        Block& block = add_block({Block::plain, size, context.device, &context});
        array->address = block.address;
        *handle = array->handle();
        block.on_release = [owned = array.release()] { delete owned; };
    });
}

CUresult cuArrayCreate(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* flat) {
    const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width, flat->Height, 0, flat->Format, flat->NumChannels};
    return cuArray3DCreate(handle, &shape);
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray array) {
    API({ *shape = Array::of(array, CUDA_ERROR_INVALID_HANDLE).shape; });
}

CUresult cuArrayDestroy(CUarray array) {
    API({
        check_unsafe_call();
        synchronize(current_context());
        release(block_at(Array::of(array, CUDA_ERROR_INVALID_HANDLE).address, {Block::plain}));
    });
}

CUresult cuTexObjectCreate(CUtexObject* object, const CUDA_RESOURCE_DESC* resource, const CUDA_TEXTURE_DESC*,
                           const CUDA_RESOURCE_VIEW_DESC*) {
    API({ *object = new_object(*resource); });
}

CUresult cuSurfObjectCreate(CUsurfObject* object, const CUDA_RESOURCE_DESC* resource) {
    API({
        require(resource->resType == CU_RESOURCE_TYPE_ARRAY, CUDA_ERROR_INVALID_VALUE);
        *object = new_object(*resource);
    });
}

CUresult cuTexObjectDestroy(CUtexObject object) {
    API({ require(object == 0 || objects.erase(object) != 0, CUDA_ERROR_INVALID_VALUE); });
}

CUresult cuSurfObjectDestroy(CUsurfObject object) { return cuTexObjectDestroy(object); }
}

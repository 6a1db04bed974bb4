// Device, pinned and managed memory, and what a pointer is.
#include <utility>

#include "driver/blocks.hpp"
#include "driver/limits.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

CUdeviceptr allocate(Block::Kind kind, std::size_t size, unsigned flags = 0) {
    Context& context = healthy_context();
    check_unsafe_call();
    require(size != 0, CUDA_ERROR_INVALID_VALUE);
    return add_block({kind, size, context.device, &context, flags}).address;
}

// Pinning and freeing wait for running kernels, as they can on a GPU.
Context& idle_context() {
    check_unsafe_call();
    if (machine().captures.empty()) synchronize(current_context());
    return healthy_context();
}

const Block& host_block(const void* pointer) {
    const Block* block = block_holding(address_of(pointer));
    require(block != nullptr && !block->on_device() && block->is_mapped_in(current_context()),
            CUDA_ERROR_INVALID_VALUE);
    return *block;
}

void require_managed(CUdeviceptr address, std::size_t size, const CUmemLocation& location) {
    healthy_context();
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) device_of(location.id);
    const Block* block = block_holding(address, size);
    require((block != nullptr && block->kind == Block::managed) || (block == nullptr && has_quirk("pageable-access")),
            CUDA_ERROR_INVALID_VALUE);
}

CUmemLocation location_of(CUdevice device) {
    return {device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, device};
}

// A null block is memory that CUDA does not know.
void describe_pointer(void* value, CUpointer_attribute which, CUdeviceptr address, const Block* block) {
    const auto answer = [&]<typename T>(T known, T unknown = {}) {
        *static_cast<T*>(value) = block != nullptr ? known : unknown;
    };
    const Block none{Block::registered, 0, &device_of(0)};
    const Block& found = block != nullptr ? *block : none;
    const bool is_managed = found.kind == Block::managed;
    switch (which) {
        case CU_POINTER_ATTRIBUTE_CONTEXT: answer(handle_of(found.context)); break;
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
            answer(found.on_device() || is_managed ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
            break;
        case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: answer(address); break;
        case CU_POINTER_ATTRIBUTE_HOST_POINTER: answer(found.on_device() ? 0 : address); break;
        case CU_POINTER_ATTRIBUTE_BUFFER_ID: answer(found.id); break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: answer(static_cast<unsigned>(is_managed)); break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: answer(found.device->ordinal, int{CU_DEVICE_INVALID}); break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: answer(found.address); break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: answer(found.size); break;
        default: not_modelled("this pointer attribute");
    }
}

}  // namespace

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
    API({ *address = allocate(Block::plain, size); });
}

CUresult cuMemAllocPitch(CUdeviceptr* address, std::size_t* pitch, std::size_t width, std::size_t height, unsigned) {
    API({
        *pitch = round_up(width, limits::pitch_alignment);
        *address = allocate(Block::plain, *pitch * height);
    });
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t size, unsigned flags) {
    API({
        require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, CUDA_ERROR_INVALID_VALUE);
        *address = allocate(Block::managed, size);
    });
}

CUresult cuMemFree(CUdeviceptr address) {
    API({
        idle_context();
        Block& block = block_at(address, {Block::plain, Block::pooled, Block::in_graph, Block::managed});
        require(std::exchange(block.needs_free, false), CUDA_ERROR_INVALID_VALUE);
        release(block);
    });
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
    API({
        *total = healthy_context().device->gpu.memory;
        *free = free_bytes(*healthy_context().device);
    });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, std::size_t* size, CUdeviceptr address) {
    API({
        const Block* block = block_holding(address);
        require(block != nullptr, CUDA_ERROR_NOT_FOUND);
        give(base, block->address);
        give(size, block->size);
    });
}

CUresult cuMemHostAlloc(void** pointer, std::size_t size, unsigned flags) {
    API({
        idle_context();
        *pointer = reinterpret_cast<void*>(allocate(Block::pinned, std::max<std::size_t>(size, 1), flags));
    });
}

CUresult cuMemAllocHost(void** pointer, std::size_t size) { return cuMemHostAlloc(pointer, size, 0); }

CUresult cuMemHostRegister(void* pointer, std::size_t size, unsigned flags) {
    API({
        Context& context = idle_context();
        require(pointer != nullptr && size != 0, CUDA_ERROR_INVALID_VALUE);
        const auto next = all_blocks().lower_bound(address_of(pointer));
        const bool overlaps_next = next != all_blocks().end() && next->first - address_of(pointer) < size;
        require(!overlaps_next && !is_known_to_gpu(address_of(pointer), 1), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
        add_block({Block::registered, size, context.device, &context, flags, 0, static_cast<std::byte*>(pointer)});
    });
}

CUresult cuMemFreeHost(void* pointer) {
    API({
        idle_context();
        if (pointer != nullptr) release(block_at(address_of(pointer), {Block::pinned}));
    });
}

CUresult cuMemHostUnregister(void* pointer) {
    API({
        idle_context();
        require(is_known_to_gpu(address_of(pointer), 1), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
        release(block_at(address_of(pointer), {Block::registered}));
    });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* pointer, unsigned) {
    API({
        host_block(pointer);
        *address = address_of(pointer);
    });
}

CUresult cuMemHostGetFlags(unsigned* flags, void* pointer) {
    API({ *flags = host_block(pointer).flags; });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
    API({
        require(is_known_to_gpu(address, 1), CUDA_ERROR_INVALID_VALUE);
        describe_pointer(value, which, address, block_holding(address));
    });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* which, void** values, CUdeviceptr address) {
    API({
        for (unsigned at = 0; at < count; ++at)
            describe_pointer(values[at], which[at], address, block_holding(address));
    });
}

// Managed pages never move, so these only check their arguments and keep their place in the stream.

CUresult cuMemAdvise_v2(CUdeviceptr address, std::size_t size, CUmem_advise advice, CUmemLocation location) {
    const bool has_location = advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY;
    API({ require_managed(address, size, has_location ? location : location_of(CU_DEVICE_CPU)); });
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, std::size_t size, CUmemLocation location, unsigned,
                               CUstream stream) {
    API({
        require_managed(address, size, location);
        enqueue(stream_of(stream), {});
    });
}

CUresult cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, std::size_t size, unsigned) {
    API({
        require_managed(address, size, location_of(CU_DEVICE_CPU));
        forbid_capturing(*stream_of(stream));
        enqueue(stream_of(stream), {});
    });
}

#undef cuMemAdvise
CUresult cuMemAdvise(CUdeviceptr address, std::size_t size, CUmem_advise advice, CUdevice device) {
    return cuMemAdvise_v2(address, size, advice, location_of(device));
}

#undef cuMemPrefetchAsync
CUresult cuMemPrefetchAsync(CUdeviceptr address, std::size_t size, CUdevice device, CUstream stream) {
    return cuMemPrefetchAsync_v2(address, size, location_of(device), 0, stream);
}
}

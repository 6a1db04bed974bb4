// Allocation in the order of a stream.
#include <utility>

#include "driver/blocks.hpp"
#include "driver/captures.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

// Never freed, since its allocations outlive its handle. It keeps no memory in reserve.
struct Pool : Handled<Pool, CUmemoryPool> {
    Device* device = nullptr;
    std::size_t most_bytes = 0;  // 0 for no limit
    cuuint64_t used = 0, most_used = 0, release_threshold = 0;
    std::array<int, 3> reuse_policies{1, 1, 1};
    std::map<int, CUmemAccess_flags> access;
};

struct DevicePools {
    Pool* standard;
    Pool* current;
};

struct Allocation {
    Pool* pool;
    const Stream* freed_in = nullptr;  // while its free is queued there
    std::uint64_t free_id = 0;
};

auto& allocations = *new std::map<CUdeviceptr, Allocation>;

Pool& new_pool(Device& device) {
    auto* pool = new Pool;
    pool->device = &device;
    pool->access[device.ordinal] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    return *pool;
}

DevicePools& pools_of(Device& device) {
    static auto& all = *new std::map<const Device*, DevicePools>;
    DevicePools& pools = all[&device];
    if (pools.standard == nullptr) pools.standard = pools.current = &new_pool(device);
    return pools;
}

// What a stream has freed it can have again at once, before the free has run.
Block* take_back(const Pool& pool, std::size_t size, const Stream& stream) {
    for (auto& [address, allocation] : allocations) {
        if (allocation.pool != &pool || allocation.freed_in != &stream) continue;
        Block& block = *block_holding(address);
        if (block.size < size || block.size - size >= page_size) continue;
        allocation = {allocation.pool};
        block.needs_free = true;
        return &block;
    }
    return nullptr;
}

CUdeviceptr allocate(Pool& pool, std::size_t size, const StreamPointer& stream) {
    require_usable(*stream);
    if (size == 0) return 0;
    if (stream->capture != nullptr) {
        CUgraphNodeParams node{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
        node.alloc = {.poolProps = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, pool.device->ordinal}}, .bytesize = size};
        capture(*stream, work_of(node));
        return stream->capture_tail.front()->work.params.alloc.dptr;
    }
    if (const Block* block = take_back(pool, size, *stream)) return block->address;
    require(pool.most_bytes == 0 || pool.used + size <= pool.most_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    Block& block = add_block({Block::pooled, size, pool.device});
    pool.most_used = std::max(pool.most_used, pool.used += size);
    allocations[block.address] = {&pool};
    block.on_release = [&pool, size, address = block.address] {
        pool.used -= size;
        allocations.erase(address);
    };
    return block.address;
}

void free_in_stream(CUdeviceptr address, const StreamPointer& stream) {
    require_usable(*stream);
    if (address == 0) return;
    if (stream->capture != nullptr) {
        capture(*stream, work_of({.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {address}}));
        return;
    }
    Block& block = block_at(address, {Block::plain, Block::pooled, Block::in_graph});
    require(std::exchange(block.needs_free, false), CUDA_ERROR_INVALID_VALUE);
    const std::uint64_t free_id = new_id();
    if (block.kind == Block::pooled) allocations.at(address) = {allocations.at(address).pool, stream.get(), free_id};
    const auto run = [address, free_id, id = block.id] {
        Block* freed = surviving_block(address, id);
        if (freed != nullptr && (freed->kind != Block::pooled || allocations.at(address).free_id == free_id))
            release(*freed);
        return Fault{};
    };
    enqueue(stream, {.run = run});
}

int& reuse_policy(Pool& pool, CUmemPool_attribute which) {
    require(which >= 1 && which <= pool.reuse_policies.size(), CUDA_ERROR_INVALID_VALUE);
    return pool.reuse_policies.at(which - 1);
}

// Null for an attribute that is no number of bytes.
cuuint64_t* byte_count(Pool& pool, CUmemPool_attribute which) {
    switch (which) {
        case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return &pool.release_threshold;
        case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
        case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return &pool.used;
        case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
        case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return &pool.most_used;
        default: return nullptr;
    }
}

}  // namespace

extern "C" {

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t size, CUstream handle) {
    API({
        const StreamPointer stream = stream_of(handle);
        *address = allocate(*pools_of(*stream->context->device).current, size, stream);
    });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t size, CUmemoryPool pool, CUstream stream) {
    API({ *address = allocate(Pool::of(pool), size, stream_of(stream)); });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    API({ free_in_stream(address, stream_of(stream)); });
}

CUresult cuMemPoolCreate(CUmemoryPool* handle, const CUmemPoolProps* properties) {
    API({
        require(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED, CUDA_ERROR_INVALID_VALUE);
        if (properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties->handleTypes != 0)
            not_modelled("a pool on the host, or one that can be exported,");
        Pool& pool = new_pool(device_of(properties->location.id));
        pool.most_bytes = properties->maxSize;
        *handle = pool.handle();
    });
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
    API({
        Pool& pool = Pool::of(handle);
        DevicePools& pools = pools_of(*pool.device);
        require(&pool != pools.standard, CUDA_ERROR_INVALID_VALUE);
        if (&pool == pools.current) pools.current = pools.standard;
        pool.withdraw();
    });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
    API({ *pool = pools_of(device_of(device)).standard->handle(); });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
    API({ *pool = pools_of(device_of(device)).current->handle(); });
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
    API({
        require(Pool::of(pool).device == &device_of(device), CUDA_ERROR_INVALID_VALUE);
        pools_of(device_of(device)).current = &Pool::of(pool);
    });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute which, void* value) {
    API({
        if (const cuuint64_t* count = byte_count(Pool::of(pool), which))
            return give(static_cast<cuuint64_t*>(value), *count);
        *static_cast<int*>(value) = reuse_policy(Pool::of(pool), which);
    });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute which, void* value) {
    API({
        Pool& pool = Pool::of(handle);
        cuuint64_t* count = byte_count(pool, which);
        if (count == nullptr) return give(&reuse_policy(pool, which), *static_cast<int*>(value));
        const cuuint64_t wanted = *static_cast<cuuint64_t*>(value);
        const bool is_reset = count == &pool.most_used && wanted == 0;
        require(is_reset || count == &pool.release_threshold, CUDA_ERROR_INVALID_VALUE);
        *count = is_reset ? pool.used : wanted;
    });
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc* list, std::size_t count) {
    API({
        for (const CUmemAccessDesc& access : std::span(list, count))
            Pool::of(pool).access[device_of(access.location.id).ordinal] = access.flags;
    });
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool pool, CUmemLocation* location) {
    API({ *flags = Pool::of(pool).access[device_of(location->id).ordinal]; });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, std::size_t) {
    API({ Pool::of(pool); });
}
}

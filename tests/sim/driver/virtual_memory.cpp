// Physical memory and addresses as separate things. Mappings of one handle do not share their bytes.
#include <sys/mman.h>

#include "driver/blocks.hpp"

using namespace sim;

namespace {

constexpr std::size_t granularity = 2 << 20;

struct Physical {
    Device* device;
    std::size_t size;
};

Physical& physical(CUmemGenericAllocationHandle handle) { return *reinterpret_cast<Physical*>(handle); }

}  // namespace

extern "C" {

CUresult cuMemGetAllocationGranularity(std::size_t* size, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
    API({ *size = granularity; });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t alignment, CUdeviceptr,
                             unsigned long long) {
    API({ *address = reserve_addresses(size, std::max(alignment, granularity)); });
}

CUresult cuMemAddressFree(CUdeviceptr address, std::size_t size) {
    API({ munmap(reinterpret_cast<void*>(address), size); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size, const CUmemAllocationProp* properties,
                     unsigned long long) {
    API({
        require(size != 0 && size % granularity == 0, CUDA_ERROR_INVALID_VALUE);
        Device& device = device_of(properties->location.id);
        charge(device, size);
        *handle = reinterpret_cast<CUmemGenericAllocationHandle>(new Physical{&device, size});
    });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    API({
        physical(handle).device->allocated -= physical(handle).size;
        delete &physical(handle);
    });
}

CUresult cuMemMap(CUdeviceptr address, std::size_t size, std::size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
    API({
        require(!is_device_address(address), CUDA_ERROR_INVALID_VALUE);
        add_block({.kind = Block::mapping, .size = size, .device = physical(handle).device, .address = address});
    });
}

CUresult cuMemSetAccess(CUdeviceptr address, std::size_t, const CUmemAccessDesc*, std::size_t) {
    API({ require(is_device_address(address), CUDA_ERROR_INVALID_VALUE); });
}

CUresult cuMemUnmap(CUdeviceptr address, std::size_t size) {
    API({
        block_at(address, {Block::mapping});
        for (auto next = all_blocks().find(address); next != all_blocks().end() && next->first - address < size;)
            release(block_at(next++->first, {Block::mapping}));
    });
}
}

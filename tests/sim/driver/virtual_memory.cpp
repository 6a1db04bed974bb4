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

struct Reservation {
    std::size_t size;
    std::byte* backing;  // of all that is mapped in it
    std::byte* pages;    // where it lies, before alignment
    std::size_t page_bytes;
};

auto& reservations = *new std::map<CUdeviceptr, Reservation>;

std::byte* reserved_backing(CUdeviceptr address, std::size_t size) {
    const auto next = reservations.upper_bound(address);
    require(next != reservations.begin(), CUDA_ERROR_INVALID_VALUE);
    const auto& [start, reservation] = *std::prev(next);
    require(address - start + size <= reservation.size, CUDA_ERROR_INVALID_VALUE);
    return reservation.backing + (address - start);
}

Physical& physical(CUmemGenericAllocationHandle handle) { return *reinterpret_cast<Physical*>(handle); }

}  // namespace

extern "C" {

CUresult cuMemGetAllocationGranularity(std::size_t* size, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
    API({ *size = granularity; });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t alignment, CUdeviceptr,
                             unsigned long long) {
    API({
        alignment = std::max(alignment, granularity);
        std::byte* pages = map_pages(size + alignment, PROT_NONE);
        *address = round_up(address_of(pages), alignment);
        reservations[*address] = {size, map_pages(size, PROT_READ | PROT_WRITE), pages, size + alignment};
    });
}

CUresult cuMemAddressFree(CUdeviceptr address, std::size_t size) {
    API({
        const auto mapped = all_blocks().lower_bound(address);
        require(reservations.contains(address) && reservations.at(address).size == size &&
                    (mapped == all_blocks().end() || mapped->first - address >= size),
                CUDA_ERROR_INVALID_VALUE);
        const Reservation freed = reservations.extract(address).mapped();
        munmap(freed.pages, freed.page_bytes);
        munmap(freed.backing, freed.size);
    });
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
        std::byte* backing = reserved_backing(address, size);
        add_block({Block::mapping, size, physical(handle).device, nullptr, 0, address, backing}).on_release = [=] {
            madvise(backing, size, MADV_DONTNEED);
        };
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

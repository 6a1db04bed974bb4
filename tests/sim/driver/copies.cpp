#include "driver/copies.hpp"

#include <cstring>

#include "driver/arrays.hpp"
#include "driver/blocks.hpp"
#include "driver/planted.hpp"

namespace sim {
namespace {

struct Extent {
    std::size_t width, height, depth;

    std::size_t bytes() const { return width * height * depth; }
};

// One end of a copy.
struct Side {
    CUdeviceptr address;
    std::size_t pitch, rows;
    std::size_t span = 0;
    bool is_pageable = false, on_device = false;

    std::size_t offset(std::size_t y, std::size_t z) const { return (z * rows + y) * pitch; }

    // Null if the memory has gone.
    std::byte* bytes() const {
        return is_pageable ? reinterpret_cast<std::byte*>(address) : backed_bytes(address, span);
    }
};

Side side_of(CUmemorytype type, const void* host, CUdeviceptr device, CUarray array, std::size_t pitch,
             std::size_t rows) {
    if (type != CU_MEMORYTYPE_ARRAY) return {type == CU_MEMORYTYPE_HOST ? address_of(host) : device, pitch, rows};
    const Array& found = Array::of(array);
    return {found.address, found.row_bytes, found.rows};
}

Side checked(Side side, const Extent& extent, const Extent& origin = {}) {
    require(side.address != 0, CUDA_ERROR_INVALID_VALUE);
    require(extent.height * extent.depth == 1 || side.pitch >= origin.width + extent.width, CUDA_ERROR_INVALID_VALUE,
            "A row is longer than its pitch");
    require(extent.depth == 1 || side.rows >= origin.height + extent.height, CUDA_ERROR_INVALID_VALUE);
    side.on_device = is_device_address(side.address);
    side.address += origin.width + side.offset(origin.height, origin.depth);
    side.span = side.offset(extent.height - 1, extent.depth - 1) + extent.width;
    side.is_pageable = !is_known_to_gpu(side.address, side.span);
    require(!side.is_pageable || !side.on_device, CUDA_ERROR_INVALID_VALUE,
            "The range runs past the end of its allocation");
    require(!side.is_pageable || !is_retired(side.address), CUDA_ERROR_INVALID_VALUE);
    return side;
}

Clock::duration time_for(std::size_t bytes, bool crosses_bus) {
    const std::size_t bytes_a_nanosecond = crosses_bus ? 25 : 1000;
    return std::chrono::nanoseconds(2000 + bytes / bytes_a_nanosecond);
}

void copy_rows(const Side& to, const Side& from, const std::byte* source, const Extent& extent) {
    const bool is_trusted = !from.on_device || trusted_bytes(from.address, from.span) != nullptr;
    std::byte* target = to.bytes();
    for (std::size_t z = 0; z < extent.depth; ++z) {
        for (std::size_t y = 0; y < extent.height; ++y)
            std::memmove(target + to.offset(y, z), source + from.offset(y, z), extent.width);
    }
    if (to.on_device) set_trust(to.address, to.address + to.span, is_trusted && to.span == extent.bytes());
}

void fill_row(std::byte* row, const CUDA_MEMSET_NODE_PARAMS_v2& fill) {
    if (fill.elementSize == 1) {
        std::memset(row, static_cast<int>(fill.value), fill.width);
        return;
    }
    for (std::size_t x = 0; x < fill.width; ++x) std::memcpy(row + x * fill.elementSize, &fill.value, fill.elementSize);
}

}  // namespace

Copy plan_copy(const CUDA_MEMCPY3D& copy, Pageable pageable) {
    static const auto& faults = *new PlantedFaults(PlantedFaults::in("memcpy"));
    const Extent extent{copy.WidthInBytes, copy.Height, copy.Depth};
    require(extent.bytes() != 0, CUDA_ERROR_INVALID_VALUE);
    const Side to =
        checked(side_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray, copy.dstPitch, copy.dstHeight),
                extent, {copy.dstXInBytes, copy.dstY, copy.dstZ});
    const Side from =
        checked(side_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, copy.srcPitch, copy.srcHeight),
                extent, {copy.srcXInBytes, copy.srcY, copy.srcZ});
    const auto staged = from.is_pageable && pageable == Pageable::read_now
                            ? std::make_shared<std::vector<std::byte>>(from.bytes(), from.bytes() + from.span)
                            : nullptr;
    const auto run = [=] {
        if (Fault planted = faults.next(); planted.status != CUDA_SUCCESS) return planted;
        const std::byte* source = staged != nullptr ? staged->data() : from.bytes();
        if (source == nullptr || to.bytes() == nullptr) return Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
        copy_rows(to, from, source, extent);
        return Fault{};
    };
    const bool is_within_devices = to.on_device && from.on_device;
    return {{run, time_for(extent.bytes(), !is_within_devices)}, to.is_pageable, is_within_devices};
}

Operation fill_operation(const CUDA_MEMSET_NODE_PARAMS_v2& fill) {
    static const auto& faults = *new PlantedFaults(PlantedFaults::in("memset"));
    const Extent extent{fill.width * fill.elementSize, fill.height, 1};
    require(extent.bytes() != 0 && fill.elementSize <= 4 && fill.elementSize != 3 && fill.dst % fill.elementSize == 0,
            CUDA_ERROR_INVALID_VALUE);
    const Side to = checked({fill.dst, fill.pitch, fill.height}, extent);
    require(!to.is_pageable, CUDA_ERROR_INVALID_VALUE);
    const auto run = [=] {
        if (Fault planted = faults.next(); planted.status != CUDA_SUCCESS) return planted;
        std::byte* target = to.bytes();
        if (target == nullptr) return Fault{CUDA_ERROR_ILLEGAL_ADDRESS};
        for (std::size_t y = 0; y < fill.height; ++y) fill_row(target + to.offset(y, 0), fill);
        set_trust(to.address, to.address + to.span, to.span == extent.bytes());
        return Fault{};
    };
    return {run, time_for(extent.bytes(), !to.on_device)};
}

}  // namespace sim

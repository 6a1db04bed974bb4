// Device memory is an address range that the host cannot touch, backed by another that it can.
#pragma once

#include "driver/machine.hpp"

namespace sim {

// Device memory, or pinned host memory.
bool is_known_to_gpu(CUdeviceptr address, std::size_t size);

// Where the bytes really are; host addresses come back as they are. Throws if a range leaves its allocation.
void* host_view(CUdeviceptr address, std::size_t size);

// Null unless a copy wrote the whole range, and no kernel without a model may have written it since.
const std::byte* trusted_bytes(CUdeviceptr address, std::size_t size);
bool is_device_address(CUdeviceptr address);
void distrust(CUdeviceptr address);

inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

void set_trust(CUdeviceptr begin, CUdeviceptr end, bool is_trusted);
bool is_retired(CUdeviceptr address);  // freed lately, and not yet reused

}  // namespace sim

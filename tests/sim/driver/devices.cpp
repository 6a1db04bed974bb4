// Devices, their attributes, and their access to each other.
#include <cstdio>
#include <cstring>

#include "driver/limits.hpp"
#include "driver/machine.hpp"

namespace sim {

Device& device_of(CUdevice device) {
    require(device >= 0 && static_cast<std::size_t>(device) < machine().devices.size(), CUDA_ERROR_INVALID_DEVICE);
    return machine().devices[static_cast<std::size_t>(device)];
}

}  // namespace sim

using namespace sim;

namespace {

// The last attribute that the driver knows, for the first version of each range.
bool driver_knows(int attribute) {
    constexpr auto last_attributes =
        std::to_array<std::pair<int, int>>({{13000, 147}, {12080, 143}, {12030, 134}, {12010, 132}, {12000, 129}});
    static const int version = driver_version();
    for (const auto& [since, last] : last_attributes) {
        if (version >= since) return attribute <= last;
    }
    return attribute <= CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED;
}

int attribute(const Gpu& gpu, CUdevice_attribute which) {
    require(which > 0 && driver_knows(which), CUDA_ERROR_INVALID_VALUE);
    switch (which) {
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return gpu.arch / 10;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return gpu.arch % 10;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return compute_mode();
        case CU_DEVICE_ATTRIBUTE_MPS_ENABLED: return static_cast<int>(uses_mps());
        case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return gpu.index + 1;
        case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return limits::threads_per_block;
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: return limits::block[0];
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return limits::block[1];
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return limits::block[2];
        case CU_DEVICE_ATTRIBUTE_MAX_PITCH:
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return limits::grid[0];
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return limits::grid[1];
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return limits::grid[2];
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return limits::shared_bytes;
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return limits::shared_bytes_on_request;
        case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
        case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return limits::registers_per_block;
        case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT: return 65536;
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT:
        case CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH: return 16384;
        case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
        case CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT: return limits::pitch_alignment;
        case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT:
        case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return limits::blocks_per_multiprocessor;
        case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: return static_cast<int>(has_quirk("pageable-access"));
        case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return limits::multiprocessors;
        case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return limits::threads_per_multiprocessor;
        case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
        case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1'000'000;
        case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 5120;
        case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 40 << 20;
        case CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE: return gpu.arch >= 80 ? 30 << 20 : 0;
        case CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE: return gpu.arch >= 80 ? 128 << 20 : 0;
        case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT: return 2;
        case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return static_cast<int>(gpu.arch >= limits::first_arch_with_clusters);
        case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
        case CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
        case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
        case CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR:
        case CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
        case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
        case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
        case CU_DEVICE_ATTRIBUTE_GPU_OVERLAP:
        case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
        case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED:
        case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
        case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return 1;
        default: return 0;  // every other feature is absent
    }
}

bool are_peers(const Device& one, const Device& other) { return &one != &other && has_quirk("peer-access"); }

}  // namespace

extern "C" {

CUresult cuDeviceGetCount(int* count) {
    API({ *count = static_cast<int>(machine().devices.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    API({ *device = device_of(ordinal).ordinal; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
    API({ std::snprintf(name, static_cast<std::size_t>(size), "%s", device_of(device).gpu.name().c_str()); });
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
    API({ std::snprintf(id, static_cast<std::size_t>(size), "0000:%02x:00.0", device_of(device).gpu.index + 1); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
    API({ *value = attribute(device_of(device).gpu, which); });
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
    API({
        *major = attribute(device_of(device).gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
        *minor = attribute(device_of(device).gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice device) {
    API({ *bytes = device_of(device).gpu.memory; });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
    API({ std::memcpy(uuid, device_of(device).gpu.uuid().data(), sizeof *uuid); });
}

#undef cuDeviceGetUuid
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
    API({ *can = static_cast<int>(are_peers(device_of(device), device_of(peer))); });
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute which, CUdevice device, CUdevice peer) {
    API({
        require(device != peer, CUDA_ERROR_INVALID_DEVICE);
        *value = static_cast<int>(are_peers(device_of(device), device_of(peer)) &&
                                  which == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED);
    });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned) {
    API({
        require(peer != nullptr, CUDA_ERROR_INVALID_CONTEXT);
        require(are_peers(*current_context().device, *context_of(peer).device), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
        require(current_context().peers.insert(&context_of(peer)).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
    API({ require(current_context().peers.erase(&context_of(peer)) != 0, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED); });
}
}

// A device's attributes, one at a time and all at once.
#include <type_traits>

#include "runtime/runtime.hpp"

using namespace sim;

namespace {

int device_attribute(int which, int device) {
    int value = 0;
    check(DRIVER(cuDeviceGetAttribute)(&value, static_cast<CUdevice_attribute>(which), device));
    return value;
}

void fill_properties(cudaDeviceProp& all, int device) {
    // The attributes of an array's elements are numbered in a row.
    const auto fill = [&]<typename Field>(Field& field, int which) {
        if constexpr (std::is_array_v<Field>) {
            for (int& element : field) element = device_attribute(which++, device);
        } else {
            field = static_cast<Field>(device_attribute(which, device));
        }
    };
    all = {};
    check(DRIVER(cuDeviceGetName)(all.name, sizeof all.name, device));
    check(DRIVER(cuDeviceGetUuid)(&all.uuid, device));
    check(DRIVER(cuDeviceTotalMem)(&all.totalGlobalMem, device));
    fill(all.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    fill(all.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    fill(all.pciBusID, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID);
    fill(all.warpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    fill(all.multiProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    fill(all.maxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    fill(all.maxThreadsDim, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
    fill(all.maxGridSize, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
    fill(all.maxThreadsPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    fill(all.maxBlocksPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
    fill(all.regsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
    fill(all.regsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
    fill(all.sharedMemPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
    fill(all.sharedMemPerBlockOptin, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    fill(all.sharedMemPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    fill(all.totalConstMem, CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY);
    fill(all.memPitch, CU_DEVICE_ATTRIBUTE_MAX_PITCH);
    fill(all.memoryBusWidth, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    fill(all.l2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    fill(all.persistingL2CacheMaxSize, CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE);
    fill(all.accessPolicyMaxWindowSize, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE);
    fill(all.textureAlignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
    fill(all.texturePitchAlignment, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
    fill(all.surfaceAlignment, CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT);
    fill(all.maxTexture1D, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH);
    fill(all.maxTexture2D, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH);
    fill(all.maxTexture3D, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH);
    fill(all.asyncEngineCount, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
    fill(all.concurrentKernels, CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS);
    fill(all.streamPrioritiesSupported, CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED);
    fill(all.computePreemptionSupported, CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED);
    fill(all.cooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
    fill(all.unifiedAddressing, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
    fill(all.canMapHostMemory, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY);
    fill(all.canUseHostPointerForRegisteredMem, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
    fill(all.managedMemory, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
    fill(all.concurrentManagedAccess, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
    fill(all.pageableMemoryAccess, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
#if CUDART_VERSION >= 12000
    fill(all.clusterLaunch, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH);
    fill(all.hostRegisterSupported, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED);
    fill(all.ipcEventSupported, CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED);
    fill(all.memoryPoolsSupported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
#endif
#if CUDART_VERSION >= 13000
    fill(all.mpsEnabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED);
#else
    fill(all.clockRate, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
    fill(all.memoryClockRate, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    fill(all.computeMode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
    fill(all.deviceOverlap, CU_DEVICE_ATTRIBUTE_GPU_OVERLAP);
#endif
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    WITH_DRIVER({
        check_ordinal(device);
        fill_properties(*properties, device);
    });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
    WITH_DRIVER({
        check_ordinal(device);
        *value = device_attribute(which, device);
    });
}
}

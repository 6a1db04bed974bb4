// Launches, and what a program may ask about a kernel.
#include <tuple>

#include "runtime/registry.hpp"

using namespace sim;

namespace {

struct Configuration {
    dim3 grid, block;
    std::size_t shared;
    cudaStream_t stream;
};

thread_local std::array<Configuration, 8> configurations;
thread_local std::size_t configuration_count;

// A launch by the private route has no per-thread variant.
CUlaunchConfig driver_config(const Configuration& shape, cudaLaunchAttribute* attributes = nullptr,
                             unsigned count = 0) {
    return {shape.grid.x,
            shape.grid.y,
            shape.grid.z,
            shape.block.x,
            shape.block.y,
            shape.block.z,
            static_cast<unsigned>(shape.shared),
            shape.stream == nullptr && is_per_thread_call ? cudaStreamPerThread : shape.stream,
            as<CUlaunchAttribute>(attributes),
            count};
}

CUlaunchConfig driver_config(const cudaLaunchConfig_t* config) {
    return driver_config({config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream}, config->attrs,
                         config->numAttrs);
}

template <typename Launch>
cudaError_t launch(const char* function, const void* handle, const CUlaunchConfig& config, Launch through_driver) {
    Kernel* kernel = find_kernel(handle);
    return call({function, Needs::context, nullptr, name_of(kernel)}, [&] {
        const CUresult status = through_driver(load(kernel));
        check(status == CUDA_ERROR_INVALID_VALUE && config.sharedMemBytes == 0 ? int{cudaErrorInvalidConfiguration}
                                                                               : int{status});
    });
}

cudaFuncAttributes attributes_of(CUfunction function) {
    const auto ask = [&](CUfunction_attribute which) {
        int value = 0;
        check(DRIVER(cuFuncGetAttribute)(&value, which, function));
        return value;
    };
    cudaFuncAttributes all{};
    all.sharedSizeBytes = static_cast<std::size_t>(ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
    all.maxThreadsPerBlock = ask(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    all.numRegs = ask(CU_FUNC_ATTRIBUTE_NUM_REGS);
    all.ptxVersion = ask(CU_FUNC_ATTRIBUTE_PTX_VERSION);
    all.binaryVersion = ask(CU_FUNC_ATTRIBUTE_BINARY_VERSION);
    all.maxDynamicSharedSizeBytes = ask(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    all.preferredShmemCarveout = ask(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
#if CUDART_VERSION >= 12000
    all.clusterDimMustBeSet = ask(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET);
    all.requiredClusterWidth = ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
    all.requiredClusterHeight = ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT);
    all.requiredClusterDepth = ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH);
    all.nonPortableClusterSizeAllowed = ask(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
#endif
    return all;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): nvcc chose these names
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared, cudaStream_t stream) {
    configurations.at(configuration_count++) = {grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared, cudaStream_t* stream) {
    if (configuration_count == 0) return cudaErrorMissingConfiguration;
    const Configuration& shape = configurations[--configuration_count];
    std::tie(*grid, *block, *shared, *stream) = std::tie(shape.grid, shape.block, shape.shared, shape.stream);
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                             cudaStream_t stream) {
    const CUlaunchConfig config = driver_config({grid, block, shared, stream});
    return launch(__func__, kernel, config, [&](CUfunction function) {
        return DRIVER(cuLaunchKernel)(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                      config.sharedMemBytes, config.hStream, arguments, nullptr);
    });
}

[[gnu::alias("cudaLaunchKernel")]] decltype(cudaLaunchKernel) __cudaLaunchKernel;
// NOLINTEND(bugprone-reserved-identifier)

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                                        cudaStream_t stream) {
    const CUlaunchConfig config = driver_config({grid, block, shared, stream});
    return launch(__func__, kernel, config, [&](CUfunction function) {
        return DRIVER(cuLaunchCooperativeKernel)(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                                 config.sharedMemBytes, config.hStream, arguments);
    });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* kernel, void** arguments) {
    const CUlaunchConfig config = driver_config(given);
    return launch(__func__, kernel, config,
                  [&](CUfunction function) { return DRIVER(cuLaunchKernelEx)(&config, function, arguments, nullptr); });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
    WITH_CONTEXT({ *attributes = attributes_of(function_for(kernel)); });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute which, int value) {
    FORWARD(cuFuncSetAttribute, function_for(kernel), static_cast<CUfunction_attribute>(which), value);
}

#if CUDART_VERSION >= 12040
cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
    FORWARD(cuFuncGetName, name, function_for(kernel));
}

cudaError_t cudaFuncGetParamInfo(const void* kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
    FORWARD(cuFuncGetParamInfo, function_for(kernel), index, offset, size);
}
#endif

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel, int threads,
                                                                   std::size_t shared, unsigned) {
    FORWARD(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, function_for(kernel), threads, shared);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                          std::size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(std::size_t* shared, const void* kernel, int blocks,
                                                      int threads) {
    FORWARD(cuOccupancyAvailableDynamicSMemPerBlock, shared, function_for(kernel), blocks, threads);
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel, const cudaLaunchConfig_t* given) {
    const CUlaunchConfig config = driver_config(given);
    FORWARD(cuOccupancyMaxActiveClusters, clusters, function_for(kernel), &config);
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* kernel, const cudaLaunchConfig_t* given) {
    const CUlaunchConfig config = driver_config(given);
    FORWARD(cuOccupancyMaxPotentialClusterSize, size, function_for(kernel), &config);
}
}

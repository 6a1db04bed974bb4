// What a function or a kernel is, and how many of its blocks fit on the GPU.
#include "driver/launches.hpp"
#include "driver/limits.hpp"

namespace sim {

// A warp's registers are handed out 256 at a time.
int Function::most_threads_for_registers() const {
    return limits::registers_per_block / ((resources.registers + 7) / 8 * 256) * 32;
}

int Function::most_threads() const {
    const int bound = resources.launch_bound != 0 ? resources.launch_bound : limits::threads_per_block;
    return std::min({bound, most_threads_for_registers(), limits::threads_per_block});
}

int Function::blocks_per_multiprocessor(int threads, std::size_t shared_bytes) const {
    require(threads > 0, CUDA_ERROR_INVALID_VALUE);
    if (threads > most_threads() || shared_bytes > limits::shared_bytes_on_request) return 0;
    const int all_shared_bytes = static_cast<int>(shared_bytes) + resources.shared_bytes;
    const int resident_threads = std::min(limits::threads_per_multiprocessor, most_threads_for_registers());
    return std::min({limits::blocks_per_multiprocessor, resident_threads / ((threads + 31) / 32 * 32),
                     limits::shared_bytes_on_request / std::max(all_shared_bytes, 1)});
}

}  // namespace sim

using namespace sim;

namespace {

int attribute(const Function& function, CUfunction_attribute which) {
    switch (which) {
        case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return function.most_threads();
        case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return function.resources.shared_bytes;
        case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.shared_limit;
        case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return function.carveout;
        case CU_FUNC_ATTRIBUTE_NUM_REGS: return function.resources.registers;
        case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return function.module->context->device->gpu.arch;
        case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: return static_cast<int>(function.resources.needs_cluster);
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
            return static_cast<int>(function.resources.cluster.at(which - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH));
        case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
            return static_cast<int>(function.allows_large_clusters);
        default: require(which < CU_FUNC_ATTRIBUTE_MAX, CUDA_ERROR_INVALID_VALUE); return 0;
    }
}

void set_attribute(Function& function, CUfunction_attribute which, int value) {
    switch (which) {
        case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
            require(value <= limits::shared_bytes_on_request - function.resources.shared_bytes,
                    CUDA_ERROR_INVALID_VALUE);
            function.shared_limit = value;
            break;
        case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: function.carveout = value; break;
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
        case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
            function.resources.cluster.at(which - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) =
                static_cast<unsigned>(value);
            break;
        case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: function.allows_large_clusters = value != 0; break;
        default: require(which == CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, CUDA_ERROR_INVALID_VALUE);
    }
}

Function& healthy_function(CUfunction handle) {
    healthy_context();
    return function_of(handle);
}

Function& function_on(CUdevice device, CUkernel kernel) { return function_in(context_of(device), kernel_of(kernel)); }

void describe_parameter(const std::vector<Parameter>& all, std::size_t index, std::size_t* offset, std::size_t* size) {
    require(index < all.size(), CUDA_ERROR_INVALID_VALUE);
    *offset = all[index].offset;
    give(size, all[index].size);
}

}  // namespace

extern "C" {

CUresult cuFuncGetName(const char** name, CUfunction function) {
    API({ *name = function_of(function).name.c_str(); });
}

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
    API({ *name = kernel_of(kernel).name.c_str(); });
}

CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset, std::size_t* size) {
    API({ describe_parameter(function_of(function).parameters, index, offset, size); });
}

CUresult cuKernelGetParamInfo(CUkernel kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
    API({ describe_parameter(kernel_of(kernel).parameters, index, offset, size); });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
    API({ *value = attribute(healthy_function(function), which); });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute which, CUkernel kernel, CUdevice device) {
    API({ *value = attribute(function_on(device, kernel), which); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
    API({ set_attribute(healthy_function(function), which, value); });
}

CUresult cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel handle, CUdevice device) {
    API({
        set_attribute(function_on(device, handle), which, value);
        Kernel& kernel = kernel_of(handle);
        for (const auto& entry : kernel.library->modules) {
            Context& context = *entry.second->context;
            if (context.device->ordinal == device) set_attribute(function_in(context, kernel), which, value);
        }
    });
}

CUresult cuFuncLoad(CUfunction function) {
    API({ healthy_function(function); });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction function, int threads,
                                                              std::size_t shared, unsigned) {
    API({ *blocks = function_or_kernel(function, healthy_context()).blocks_per_multiprocessor(threads, shared); });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     std::size_t shared) {
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, shared, 0);
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid, int* block, CUfunction handle, CUoccupancyB2DSize shared_for,
                                          std::size_t shared, int limit) {
    API({
        const Function& function = function_or_kernel(handle, healthy_context());
        *grid = *block = 0;
        for (int threads = std::min(function.most_threads(), limit > 0 ? limit : limits::threads_per_block);
             threads > 0; threads = (threads - 1) / 32 * 32) {
            const int blocks =
                limits::multiprocessors *
                function.blocks_per_multiprocessor(threads, shared_for != nullptr ? shared_for(threads) : shared);
            if (blocks * threads > *grid * *block) std::tie(*grid, *block) = std::pair(blocks, threads);
        }
    });
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block, CUfunction function,
                                                   CUoccupancyB2DSize shared_for, std::size_t shared, int limit,
                                                   unsigned) {
    return cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_for, shared, limit);
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(std::size_t* shared, CUfunction handle, int blocks, int threads) {
    API({
        const Function& function = function_or_kernel(handle, healthy_context());
        require(blocks > 0 && blocks <= function.blocks_per_multiprocessor(threads, 0), CUDA_ERROR_INVALID_VALUE);
        const int room = limits::shared_bytes_on_request / blocks - function.resources.shared_bytes;
        *shared = static_cast<std::size_t>(std::min(room, function.shared_limit));
    });
}

CUresult cuOccupancyMaxPotentialClusterSize(int* size, CUfunction function, const CUlaunchConfig*) {
    API({ *size = largest_cluster(function_or_kernel(function, healthy_context())); });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction handle, const CUlaunchConfig* config) {
    API({
        const Function& function = function_or_kernel(handle, healthy_context());
        *clusters = resident_blocks(function, *config) / checked_cluster_size(function, *config);
    });
}
}

#include "driver/launches.hpp"

#include <utility>

#include "driver/captures.hpp"
#include "driver/core_dumps.hpp"
#include "driver/limits.hpp"
#include "driver/streams.hpp"

namespace sim {
namespace {

using Sizes = std::array<unsigned, 3>;

Sizes grid_of(const CUlaunchConfig& config) { return {config.gridDimX, config.gridDimY, config.gridDimZ}; }
Sizes block_of(const CUlaunchConfig& config) { return {config.blockDimX, config.blockDimY, config.blockDimZ}; }
std::uint64_t product(const Sizes& sizes) { return std::uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

const CUlaunchAttributeValue* find_attribute(const CUlaunchConfig& config, CUlaunchAttributeID which) {
    const std::span attributes(config.attrs, config.numAttrs);
    const auto found = std::ranges::find(attributes, which, &CUlaunchAttribute::id);
    return found != attributes.end() ? &found->value : nullptr;
}

// Zeros if neither the launch nor the kernel gives one.
Sizes cluster_of(const Function& function, const CUlaunchConfig& config) {
    const Sizes& compiled = function.resources.cluster;
    const auto* value = find_attribute(config, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
    const Sizes asked =
        value != nullptr ? Sizes{value->clusterDim.x, value->clusterDim.y, value->clusterDim.z} : Sizes{};
    if (asked == Sizes{}) return compiled;
    require(compiled == Sizes{} || compiled == asked, CUDA_ERROR_INVALID_CLUSTER_SIZE,
            "The cluster size is not the one that the kernel was compiled with");
    return asked;
}

void check_shape(const Function& function, const CUlaunchConfig& config) {
    const auto fits = [](const Sizes& sizes, const std::array<int, 3>& limit) {
        return std::ranges::equal(sizes, limit,
                                  [](unsigned one, int most) { return one >= 1 && std::cmp_less_equal(one, most); });
    };
    const std::uint64_t threads = product(block_of(config));
    require(fits(grid_of(config), limits::grid), CUDA_ERROR_INVALID_VALUE,
            "A grid dimension is zero or past the device's limit");
    require(fits(block_of(config), limits::block) && threads <= limits::threads_per_block, CUDA_ERROR_INVALID_VALUE,
            "A block dimension is zero or past the device's limit");
    require(function.resources.launch_bound == 0 || std::cmp_less_equal(threads, function.resources.launch_bound),
            CUDA_ERROR_INVALID_VALUE, "The block is past the kernel's launch bounds");
    require(std::cmp_less_equal(threads, function.most_threads_for_registers()), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    require(std::cmp_less_equal(config.sharedMemBytes, function.shared_limit), CUDA_ERROR_INVALID_VALUE,
            "The dynamic shared memory is past the kernel's limit");
    checked_cluster_size(function, config);
    if (const auto* value = find_attribute(config, CU_LAUNCH_ATTRIBUTE_COOPERATIVE)) {
        require(
            value->cooperative == 0 || std::cmp_less_equal(product(grid_of(config)), resident_blocks(function, config)),
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    }
}

std::vector<std::byte> pack_arguments(const Function& function, void** arguments, void** extra) {
    if (function.parameters.empty()) return {};
    std::vector<std::byte> packed(function.parameters.back().offset + function.parameters.back().size);
    for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER) continue;
        std::memcpy(packed.data(), extra[1], packed.size());
        return packed;
    }
    require(arguments != nullptr, CUDA_ERROR_INVALID_VALUE);
    for (const Parameter& parameter : function.parameters)
        std::memcpy(&packed[parameter.offset], *arguments++, parameter.size);
    return packed;
}

Operation kernel_operation(const Function& function, const CUlaunchConfig& config, std::vector<std::byte> arguments) {
    check_shape(function, config);
    Operation operation = function.behaviour.operation(
        {function.name, function.parameters, std::move(arguments), config.gridDimX}, product(grid_of(config)));
    dump_at_fault(operation, {&function, grid_of(config), block_of(config)});
    return operation;
}

void launch(const CUlaunchConfig& config, CUfunction handle, void** arguments, void** extra) {
    Context& context = healthy_context();
    const Function& function = function_or_kernel(handle, context);
    const StreamPointer stream = stream_of(config.hStream);
    require(stream->context == &context, CUDA_ERROR_INVALID_HANDLE);
    require(!function.resources.needs_cluster || cluster_of(function, config) != Sizes{},
            CUDA_ERROR_INVALID_CLUSTER_SIZE, "The kernel needs a cluster size");
    if (stream->capture != nullptr) {
        capture(*stream, kernel_work({handle, config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                                      config.blockDimY, config.blockDimZ, config.sharedMemBytes, arguments, extra},
                                     {config.attrs, config.attrs + config.numAttrs}));
        return;
    }
    enqueue(stream, kernel_operation(function, config, pack_arguments(function, arguments, extra)));
    static const char* const blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
    if (blocking != nullptr && *blocking == '1') synchronize(end_of(stream));
}

}  // namespace

int resident_blocks(const Function& function, const CUlaunchConfig& config) {
    return limits::multiprocessors *
           function.blocks_per_multiprocessor(static_cast<int>(product(block_of(config))), config.sharedMemBytes);
}

int largest_cluster(const Function& function) {
    if (function.module->context->device->gpu.arch < limits::first_arch_with_clusters) return 1;
    return function.allows_large_clusters ? limits::largest_cluster : limits::portable_cluster;
}

int checked_cluster_size(const Function& function, const CUlaunchConfig& config) {
    const Sizes cluster = cluster_of(function, config);
    if (cluster == Sizes{}) return 1;
    require(product(cluster) != 0 && std::cmp_less_equal(product(cluster), largest_cluster(function)),
            CUDA_ERROR_INVALID_CLUSTER_SIZE, "The cluster size is zero or past the device's limit");
    require(std::ranges::equal(grid_of(config), cluster, [](unsigned all, unsigned one) { return all % one == 0; }),
            CUDA_ERROR_INVALID_CLUSTER_SIZE, "The grid is not a multiple of the cluster size");
    return static_cast<int>(product(cluster));
}

Work kernel_work(const CUDA_KERNEL_NODE_PARAMS_v3& node, std::vector<CUlaunchAttribute> attributes) {
    Context& context = context_of(node.func != nullptr ? nullptr : node.ctx);
    Function* known = Function::find(node.func);
    Function& function =
        known != nullptr
            ? *known
            : function_or_kernel(node.func != nullptr ? static_cast<void*>(node.func) : node.kern, context);
    const auto arguments = std::make_shared<Arguments>(pack_arguments(function, node.kernelParams, node.extra));
    for (const Parameter& parameter : function.parameters)
        arguments->pointers.push_back(&arguments->bytes[parameter.offset]);
    const CUlaunchConfig config{node.gridDimX,       node.gridDimY,
                                node.gridDimZ,       node.blockDimX,
                                node.blockDimY,      node.blockDimZ,
                                node.sharedMemBytes, nullptr,
                                attributes.data(),   static_cast<unsigned>(attributes.size())};
    Work work{.params = {.type = CU_GRAPH_NODE_TYPE_KERNEL, .kernel = node},
              .operation = kernel_operation(function, config, arguments->bytes),
              .arguments = arguments,
              .attributes = std::move(attributes)};
    work.params.kernel.func = function.handle();
    work.params.kernel.kern = function.kernel != nullptr ? function.kernel->handle() : nullptr;
    work.params.kernel.ctx = handle_of(function.module->context);
    work.params.kernel.kernelParams = arguments->pointers.data();
    work.params.kernel.extra = nullptr;
    return work;
}

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
    API({ launch(*config, function, arguments, extra); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments,
                        void** extra) {
    API({
        launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, nullptr, 0}, function, arguments,
               extra);
    });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                                   CUstream stream, void** arguments) {
    API({
        CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
        launch({grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, &cooperative, 1}, function,
               arguments, nullptr);
    });
}

[[gnu::alias("cuLaunchKernel")]] decltype(cuLaunchKernel) simLaunchKernelPrivately;
[[gnu::alias("cuLaunchKernelEx")]] decltype(cuLaunchKernelEx) simLaunchKernelExPrivately;
}

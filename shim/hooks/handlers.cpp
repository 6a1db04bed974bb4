// The functions whose success matters too.
#include "hooks/handlers.hpp"

#include <array>

#include "arguments/matrix_layouts.hpp"
#include "base/text.hpp"
#include "devices/contexts.hpp"
#include "devices/devices.hpp"
#include "driver/error_text.hpp"
#include "driver/kernels.hpp"
#include "failures/cupti.hpp"
#include "failures/dumps.hpp"
#include "graphs/captures.hpp"
#include "graphs/contents.hpp"
#include "launches/copy_hooks.hpp"
#include "launches/launch_hooks.hpp"
#include "memory/memory_hooks.hpp"
#include "nccl/collectives.hpp"
#include "nccl/communicators.hpp"
#include "streams/events.hpp"
#include "streams/stream_hooks.hpp"

namespace cudiag::shim {
namespace {

void on_init_with_tools(Call& call) {
    prepare_for_dump();
    on_init(call);
    if (call.status() == 0) watch_for_dump();
    if (call.status() == 0) start_cupti();
}

constexpr auto handlers = std::to_array<HandlerRow>({
    {on_init_with_tools, "cuInit"},

    {on_register_fat_binary, "__cudaRegisterFatBinary"},
    {on_register_function, "__cudaRegisterFunction"},
    {on_load_image, "cuModuleLoadData", "cuModuleLoadDataEx"},
    {on_load_image, "cuModuleLoadFatBinary"},
    {on_load_image, "cuLibraryLoadData", "cudaLibraryLoadData"},
    {on_get_kernel_by_name, "cuModuleGetFunction"},
    {on_get_kernel_by_name, "cuLibraryGetKernel", "cudaLibraryGetKernel"},
    {on_convert_handle, "__cudaGetKernel", "cudaGetKernel"},
    {on_convert_handle, "cudaGetFuncBySymbol", "cuKernelGetFunction"},
    {on_convert_handle, "cuLibraryGetModule"},
    {on_use_kernel<1>, "cudaFuncGetAttributes"},
    {on_use_kernel<0>, "cudaFuncSetAttribute"},
    {on_use_kernel<1>, "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
     "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"},

    {on_driver_launch, "cuLaunchKernel", "cuLaunchCooperativeKernel"},
    {on_configured_launch, "cuLaunchKernelEx"},
    {on_runtime_launch, "cudaLaunchKernel", "__cudaLaunchKernel"},
    {on_runtime_launch, "cudaLaunchCooperativeKernel"},
    {on_configured_launch, "cudaLaunchKernelExC"},
    {on_graph_launch, "cuGraphLaunch", "cudaGraphLaunch"},
    {on_lt_matmul, "cublasLtMatmul"},
    {on_make_matrix_layout, "cublasLtMatrixLayoutCreate", "cublasLtMatrixLayoutInit"},
    {on_set_matrix_layout, "cublasLtMatrixLayoutSetAttribute"},
    {on_destroy_matrix_layout, "cublasLtMatrixLayoutDestroy"},
    {on_create_library_handle, "cublasCreate", "cudnnCreate"},
    {on_set_library_stream, "cublasSetStream", "cudnnSetStream"},
    {on_cudnn_last_error, "cudnnGetLastErrorString"},

    {on_stream_wait, "cuStreamSynchronize", "cudaStreamSynchronize"},
    {on_stream_wait, "cuStreamQuery", "cudaStreamQuery"},
    {on_context_wait, "cuCtxSynchronize", "cudaDeviceSynchronize"},
    {on_create_stream, "cuStreamCreate"},
    {on_create_stream, "cuStreamCreateWithPriority", "cudaStreamCreateWithPriority"},
    {on_create_blocking_stream, "cudaStreamCreate"},
    {on_create_stream, "cudaStreamCreateWithFlags"},
    {on_stream_destroy, "cuStreamDestroy", "cudaStreamDestroy"},
    {on_host_function, "cuLaunchHostFunc", "cudaLaunchHostFunc"},
    {on_host_function, "cuStreamAddCallback", "cudaStreamAddCallback"},
    {on_wait_for_value, "cuStreamWaitValue32", "cuStreamWaitValue64"},
    {on_wait_for_value, "cuStreamBatchMemOp"},

    {on_event_record, "cuEventRecord", "cudaEventRecord"},
    {on_event_record, "cuEventRecordWithFlags", "cudaEventRecordWithFlags"},
    {on_event_wait, "cuEventQuery", "cudaEventQuery"},
    {on_event_wait, "cuEventSynchronize", "cudaEventSynchronize"},
    {on_stream_wait_event, "cuStreamWaitEvent", "cudaStreamWaitEvent"},
    {on_event_destroy, "cuEventDestroy", "cudaEventDestroy"},
    {on_share_event<1>, "cuIpcGetEventHandle"},
    {on_open_shared_event, "cuIpcOpenEventHandle"},
    {on_share_event<1>, "cuCtxRecordEvent", "cuGreenCtxRecordEvent"},
    {on_share_event<2>, "cuGraphExecEventRecordNodeSetEvent"},

    {on_destroy_context, "cuCtxDestroy"},
    {on_release_primary_context, "cuDevicePrimaryCtxRelease"},
    {on_reset_device, "cuDevicePrimaryCtxReset", "cudaDeviceReset"},

    {on_begin_capture, "cuStreamBeginCapture", "cudaStreamBeginCapture"},
    {on_begin_capture, "cuStreamBeginCaptureToGraph", "cudaStreamBeginCaptureToGraph"},
    {on_begin_capture, "cuStreamBeginRecaptureToGraph", "cudaStreamBeginRecaptureToGraph"},
    {on_end_capture, "cuStreamEndCapture", "cudaStreamEndCapture"},
    {on_create_graph, "cuGraphCreate"},
    {on_clone_graph, "cuGraphClone"},
    {on_add_node, "cuGraphAddKernelNode", "cuGraphAddMemcpyNode"},
    {on_add_node, "cuGraphAddMemsetNode", "cuGraphAddNode"},
    {on_add_child_graph, "cuGraphAddChildGraphNode"},
    {on_set_kernel_node, "cuGraphExecKernelNodeSetParams"},
    {on_set_child_graph_node, "cuGraphExecChildGraphNodeSetParams"},
    {on_set_node, "cuGraphExecNodeSetParams"},
    {on_instantiate, "cuGraphInstantiate", "cudaGraphInstantiate"},
    {on_instantiate, "cuGraphInstantiateWithFlags", "cudaGraphInstantiateWithFlags"},
    {on_instantiate, "cuGraphInstantiateWithParams", "cudaGraphInstantiateWithParams"},
    {on_update_graph, "cuGraphExecUpdate", "cudaGraphExecUpdate"},
    {on_destroy_graph, "cuGraphDestroy", "cudaGraphDestroy"},

    {on_init_rank, "ncclCommInitRank", "ncclCommInitRankConfig"},
    {on_init_scalable, "ncclCommInitRankScalable"},
    {on_init_all, "ncclCommInitAll"},
    {on_split, "ncclCommSplit"},
    {on_shrink, "ncclCommShrink"},
    {on_get_async_error, "ncclCommGetAsyncError"},
    {on_abort, "ncclCommAbort"},
    {on_destroy, "ncclCommDestroy"},

    {on_group_start, "ncclGroupStart"},
    {on_group_end, "ncclGroupEnd"},
    {on_collective<2, 4>, "ncclAllGather"},
    {on_collective<2, 5>, "ncclAllReduce"},
    {on_collective<2, 4>, "ncclAlltoAll"},
    {on_collective<1, 4>, "ncclBcast"},
    {on_collective<2, 5>, "ncclBroadcast", "ncclGather"},
    {on_collective<2, 6>, "ncclReduce"},
    {on_collective<2, 5>, "ncclReduceScatter", "ncclScatter"},
    {on_transfer, "ncclSend", "ncclRecv"},
});

// cuBLAS and cuDNN functions that run kernels on the stream of the handle in their first argument.
bool computes(Library library, std::string_view name) {
    if (library == Library::cublas)
        return (contains(name, "gemm") || contains(name, "Gemm") || contains(name, "gemv") || contains(name, "trsm")) &&
               !contains(name, "Xt");
    return library == Library::cudnn &&
           (contains(name, "Forward") || contains(name, "Backward") || contains(name, "BackendExecute")) &&
           !name.starts_with("cudnnGet") && !name.starts_with("cudnnFind");
}

}  // namespace

Handler handler_for(const Function& function) {
    const std::string_view family = function.family();
    if (const Handler handler = find_handler(handlers, function)) return handler;
    if (const Handler handler = copy_handler_for(function)) return handler;
    if (const Handler handler = memory_handler_for(function)) return handler;
    if (function.library == Library::nccl) return forward_to_nccl;
    if (computes(function.library, family)) return on_library_compute;
    constexpr std::array<std::string_view, 3> allocations{"cuMemAlloc", "cuMemCreate", "cudaMalloc"};
    return starts_with_any(family, allocations) ? on_untracked_work : nullptr;
}

}  // namespace cudiag::shim

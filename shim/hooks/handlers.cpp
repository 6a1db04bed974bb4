// The functions whose success matters too.
#include "hooks/handlers.hpp"

#include <algorithm>
#include <array>

#include "gpu/contexts.hpp"
#include "gpu/copy_hooks.hpp"
#include "gpu/devices.hpp"
#include "gpu/error_text.hpp"
#include "gpu/kernels.hpp"
#include "gpu/launch_hooks.hpp"
#include "graphs/captures.hpp"
#include "graphs/contents.hpp"
#include "hooks/resolvers.hpp"
#include "job/job.hpp"
#include "memory/memory_hooks.hpp"
#include "record/writer.hpp"
#include "streams/events.hpp"
#include "streams/stream_hooks.hpp"

namespace cudiag::shim {
namespace {

constexpr auto handlers = std::to_array<HandlerRow>({
    {"cuInit", on_init},
    {"cuGetProcAddress", on_get_proc_address},
    {"cudaGetDriverEntryPoint", on_get_entry_point},
    {"cudaGetDriverEntryPointByVersion", on_get_proc_address},

    {"__cudaRegisterFatBinary", on_register_fat_binary},
    {"__cudaRegisterFunction", on_register_function},
    {"cuModuleLoadData", on_load_image},
    {"cuModuleLoadDataEx", on_load_image},
    {"cuModuleLoadFatBinary", on_load_image},
    {"cuLibraryLoadData", on_load_image},
    {"cudaLibraryLoadData", on_load_image},
    {"cuModuleGetFunction", on_get_kernel_by_name},
    {"cuLibraryGetKernel", on_get_kernel_by_name},
    {"cudaLibraryGetKernel", on_get_kernel_by_name},
    {"__cudaGetKernel", on_convert_handle},
    {"cudaGetKernel", on_convert_handle},
    {"cudaGetFuncBySymbol", on_convert_handle},
    {"cuKernelGetFunction", on_convert_handle},
    {"cuLibraryGetModule", on_convert_handle},
    {"cudaFuncGetAttributes", on_use_kernel<1>},
    {"cudaFuncSetAttribute", on_use_kernel<0>},
    {"cudaOccupancyMaxActiveBlocksPerMultiprocessor", on_use_kernel<1>},
    {"cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", on_use_kernel<1>},

    {"cuLaunchKernel", on_driver_launch},
    {"cuLaunchCooperativeKernel", on_driver_launch},
    {"cuLaunchKernelEx", on_configured_launch},
    {"cudaLaunchKernel", on_runtime_launch},
    {"__cudaLaunchKernel", on_runtime_launch},
    {"cudaLaunchCooperativeKernel", on_runtime_launch},
    {"cudaLaunchKernelExC", on_configured_launch},
    {"cuGraphLaunch", on_graph_launch},
    {"cudaGraphLaunch", on_graph_launch},
    {"cublasLtMatmul", on_lt_matmul},
    {"cublasCreate", on_create_library_handle},
    {"cudnnCreate", on_create_library_handle},
    {"cublasSetStream", on_set_library_stream},
    {"cudnnSetStream", on_set_library_stream},
    {"cudnnGetLastErrorString", on_cudnn_last_error},

    {"cuStreamSynchronize", on_stream_wait},
    {"cudaStreamSynchronize", on_stream_wait},
    {"cuStreamQuery", on_stream_wait},
    {"cudaStreamQuery", on_stream_wait},
    {"cuCtxSynchronize", on_context_wait},
    {"cudaDeviceSynchronize", on_context_wait},
    {"cuStreamCreate", on_create_stream},
    {"cuStreamCreateWithPriority", on_create_stream},
    {"cudaStreamCreate", on_create_blocking_stream},
    {"cudaStreamCreateWithFlags", on_create_stream},
    {"cudaStreamCreateWithPriority", on_create_stream},
    {"cuStreamDestroy", on_stream_destroy},
    {"cudaStreamDestroy", on_stream_destroy},
    {"cuLaunchHostFunc", on_host_function},
    {"cudaLaunchHostFunc", on_host_function},
    {"cuStreamAddCallback", on_host_function},
    {"cudaStreamAddCallback", on_host_function},
    {"cuStreamWaitValue32", on_wait_for_value},
    {"cuStreamWaitValue64", on_wait_for_value},
    {"cuStreamBatchMemOp", on_wait_for_value},

    {"cuEventRecord", on_event_record},
    {"cuEventRecordWithFlags", on_event_record},
    {"cudaEventRecord", on_event_record},
    {"cudaEventRecordWithFlags", on_event_record},
    {"cuEventQuery", on_event_wait},
    {"cuEventSynchronize", on_event_wait},
    {"cudaEventQuery", on_event_wait},
    {"cudaEventSynchronize", on_event_wait},
    {"cuStreamWaitEvent", on_stream_wait_event},
    {"cudaStreamWaitEvent", on_stream_wait_event},
    {"cuEventDestroy", on_event_destroy},
    {"cudaEventDestroy", on_event_destroy},
    {"cuIpcGetEventHandle", on_share_event<1>},
    {"cuIpcOpenEventHandle", on_open_shared_event},
    {"cuCtxRecordEvent", on_share_event<1>},
    {"cuGreenCtxRecordEvent", on_share_event<1>},
    {"cuGraphExecEventRecordNodeSetEvent", on_share_event<2>},

    {"cuCtxDestroy", on_destroy_context},
    {"cuDevicePrimaryCtxRelease", on_release_primary_context},
    {"cuDevicePrimaryCtxReset", on_reset_device},
    {"cudaDeviceReset", on_reset_device},

    {"cuStreamBeginCapture", on_begin_capture},
    {"cudaStreamBeginCapture", on_begin_capture},
    {"cuStreamBeginCaptureToGraph", on_begin_capture},
    {"cudaStreamBeginCaptureToGraph", on_begin_capture},
    {"cuStreamBeginRecaptureToGraph", on_begin_capture},
    {"cudaStreamBeginRecaptureToGraph", on_begin_capture},
    {"cuStreamEndCapture", on_end_capture},
    {"cudaStreamEndCapture", on_end_capture},
    {"cuGraphCreate", on_create_graph},
    {"cuGraphClone", on_clone_graph},
    {"cuGraphAddKernelNode", on_add_node},
    {"cuGraphAddMemcpyNode", on_add_node},
    {"cuGraphAddMemsetNode", on_add_node},
    {"cuGraphAddNode", on_add_node},
    {"cuGraphAddChildGraphNode", on_add_child_graph},
    {"cuGraphExecKernelNodeSetParams", on_set_kernel_node},
    {"cuGraphExecChildGraphNodeSetParams", on_set_child_graph_node},
    {"cuGraphExecNodeSetParams", on_set_node},
    {"cuGraphInstantiate", on_instantiate},
    {"cudaGraphInstantiate", on_instantiate},
    {"cuGraphInstantiateWithFlags", on_instantiate},
    {"cudaGraphInstantiateWithFlags", on_instantiate},
    {"cuGraphInstantiateWithParams", on_instantiate},
    {"cudaGraphInstantiateWithParams", on_instantiate},
    {"cuGraphExecUpdate", on_update_graph},
    {"cudaGraphExecUpdate", on_update_graph},
    {"cuGraphDestroy", on_destroy_graph},
    {"cudaGraphDestroy", on_destroy_graph},
});

void on_work(Call& call) {
    if (call.forward()) note_work_succeeded();
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// cuBLAS and cuDNN functions that run kernels on the stream of the handle in their first argument.
bool computes(Library library, std::string_view name) {
    const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
    if (library == Library::cublas) return (has("gemm") || has("Gemm") || has("gemv") || has("trsm")) && !has("Xt");
    return library == Library::cudnn && (has("Forward") || has("Backward") || has("BackendExecute")) &&
           !starts_with_any(name, {"cudnnGet", "cudnnFind"});
}

}  // namespace

Handler handler_for(const Function& function) {
    const std::string_view family = function.family();
    if (const Handler handler = find_handler(handlers, function)) return handler;
    if (const Handler handler = copy_handler_for(function)) return handler;
    if (const Handler handler = memory_handler_for(function)) return handler;
    if (const Handler handler = job_handler_for(function)) return handler;
    if (function.library == Library::nccl) return forward_to_nccl;
    if (computes(function.library, family)) return on_library_compute;
    return starts_with_any(family, {"cuMemAlloc", "cuMemCreate", "cudaMalloc"}) ? on_work : nullptr;
}

}  // namespace cudiag::shim

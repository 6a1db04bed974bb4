// The driver functions that the shim calls itself. They are the real ones, so no hook sees these calls.
#pragma once

#include <cuda.h>

#include "base/support.hpp"

namespace cudiag::shim {

// Each row: what happens if the driver lacks the function, its name here and there, and its parameters, with handles
// as words. A stand-in answers "not supported".
#define CUDIAG_DRIVER_FUNCTIONS(X)                                                                        \
    X(required, context, cuCtxGetCurrent, Word*)                                                          \
    X(required, context_device, cuCtxGetDevice, int*)                                                     \
    X(required, query_stream, cuStreamQuery, Word)                                                        \
    X(required, synchronize_stream, cuStreamSynchronize, Word)                                            \
    X(required, is_capturing, cuStreamIsCapturing, Word, int*)                                            \
    X(required, exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*)                           \
    X(required, copy_to_host, cuMemcpyDtoHAsync_v2, void*, Word, std::size_t, Word)                       \
    X(required, memory_info, cuMemGetInfo_v2, std::size_t*, std::size_t*)                                 \
    X(required, device_count, cuDeviceGetCount, int*)                                                     \
    X(required, device, cuDeviceGet, int*, int)                                                           \
    X(required, device_name, cuDeviceGetName, char*, int, int)                                            \
    X(required, device_attribute, cuDeviceGetAttribute, int*, int, int)                                   \
    X(required, device_uuid, cuDeviceGetUuid, void*, int)                                                 \
    X(required, register_host, cuMemHostRegister_v2, void*, std::size_t, unsigned)                        \
    X(required, device_address_of_host, cuMemHostGetDevicePointer_v2, Word*, void*, unsigned)             \
    X(or_null, capture_info, cuStreamGetCaptureInfo_v2, Word, int*, Word*, void*, void*, void*)           \
    X(or_null, write_value, cuStreamWriteValue32_v2, Word, Word, std::uint32_t,                           \
      unsigned) /* the first is off by default */                                                         \
    X(or_null, function_name, cuFuncGetName, const char**, Word)                                          \
    X(or_null, kernel_name, cuKernelGetName, const char**, Word)                                          \
    X(or_null, function_attribute, cuFuncGetAttribute, int*, int, Word)                                   \
    X(or_null, kernel_attribute, cuKernelGetAttribute, int*, int, Word, int)                              \
    X(or_null, register_log_callback, cuLogsRegisterCallback, CUlogsCallback, void*, void**)              \
    X(or_stand_in, push_context, cuCtxPushCurrent_v2, Word)                                               \
    X(or_stand_in, pop_context, cuCtxPopCurrent_v2, Word*)                                                \
    X(or_stand_in, primary_state, cuDevicePrimaryCtxGetState, int, unsigned*, int*)                       \
    X(or_stand_in, retain_primary, cuDevicePrimaryCtxRetain, Word*, int)                                  \
    X(or_stand_in, release_primary, cuDevicePrimaryCtxRelease_v2, int)                                    \
    X(or_stand_in, address_range, cuMemGetAddressRange_v2, Word*, std::size_t*, Word)                     \
    X(or_stand_in, pointer_attribute, cuPointerGetAttribute, void*, int, Word)                            \
    X(or_stand_in, function_parameter, cuFuncGetParamInfo, Word, std::size_t, std::size_t*, std::size_t*) \
    X(or_stand_in, kernel_parameter, cuKernelGetParamInfo, Word, std::size_t, std::size_t*, std::size_t*) \
    X(or_stand_in, graph_nodes, cuGraphGetNodes, Word, Word*, std::size_t*)                               \
    X(or_stand_in, node_type, cuGraphNodeGetType, Word, int*)                                             \
    X(or_stand_in, child_graph, cuGraphChildGraphNodeGetGraph, Word, Word*)                               \
    X(or_stand_in, recorded_event, cuGraphEventRecordNodeGetEvent, Word, Word*)                           \
    X(or_stand_in, allocation_node, cuGraphMemAllocNodeGetParams, Word, CUDA_MEM_ALLOC_NODE_PARAMS*)      \
    X(or_null, kernel_node, cuGraphKernelNodeGetParams_v2, Word, CUDA_KERNEL_NODE_PARAMS*)

struct DriverApi {
#define CUDIAG_DECLARE(need, member, name, ...) int (*member)(__VA_ARGS__);  // NOLINT(bugprone-macro-parentheses)
    CUDIAG_DRIVER_FUNCTIONS(CUDIAG_DECLARE)
};

// Null unless the program has loaded a driver.
const DriverApi* driver_api();

// 0 if this thread has none.
Word current_context();
std::int8_t current_device();

// Makes a context current for the shim's own calls, unless it is already, or is 0.
class InContext : Pinned {
public:
    InContext(Word wanted, Word current)
        : is_pushed_(wanted != current && wanted != 0 && driver_api()->push_context(wanted) == 0) {}
    ~InContext() {
        if (Word popped = 0; is_pushed_) driver_api()->pop_context(&popped);
    }

private:
    bool is_pushed_;
};

// Keeps the shim's own calls from breaking a capture whose beginning no hook saw.
class RelaxedCaptureMode : Pinned {
public:
    explicit RelaxedCaptureMode(const DriverApi& driver)
        : driver_(driver), is_exchanged_(driver.exchange_capture_mode(&mode_) == 0) {}
    ~RelaxedCaptureMode() {
        if (is_exchanged_) driver_.exchange_capture_mode(&mode_);
    }

private:
    const DriverApi& driver_;
    int mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool is_exchanged_;
};

// Remembers which file served as the driver, even if the program unloads it again.
void note_driver_address(const void* function);
void record_driver_identity();

// The newest API version that anything has asked the driver for, or 0.
int newest_api_requested();
void note_api_requested(int version);

void forget_driver_api();

}  // namespace cudiag::shim

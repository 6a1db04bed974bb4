#include <cstdio>

#include "runtime/runtime.hpp"

using namespace sim;

namespace {

cudaError_t capture_info(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id = nullptr,
                         cudaGraph_t* graph = nullptr, const cudaGraphNode_t** tail = nullptr,
                         std::size_t* count = nullptr) {
    using Info = CUresult (*)(CUstream, void*, void*, void*, void*, void*);
    WITH_CONTEXT({
        static const DriverFunction info("cuStreamGetCaptureInfo", 11030);
        check(reinterpret_cast<Info>(info.address())(stream, status, id, graph, tail, count));
    });
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreate(cudaStream_t* stream) { FORWARD(cuStreamCreate, stream, 0); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) { FORWARD(cuStreamCreate, stream, flags); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { FORWARD(cuStreamDestroy, stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { FORWARD(cuStreamSynchronize, stream); }
cudaError_t cudaStreamQuery(cudaStream_t stream) { FORWARD(cuStreamQuery, stream); }
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) { FORWARD(cuStreamGetFlags, stream, flags); }
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
    FORWARD(cuStreamGetPriority, stream, priority);
}
cudaError_t cudaStreamCopyAttributes(cudaStream_t to, cudaStream_t from) { FORWARD(cuStreamCopyAttributes, to, from); }
cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID which, const cudaStreamAttrValue* value) {
    FORWARD(cuStreamSetAttribute, stream, static_cast<CUstreamAttrID>(which), as<const CUstreamAttrValue>(value));
}
cudaError_t cudaStreamGetAttribute(cudaStream_t stream, cudaStreamAttrID which, cudaStreamAttrValue* value) {
    FORWARD(cuStreamGetAttribute, stream, static_cast<CUstreamAttrID>(which), as<CUstreamAttrValue>(value));
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags) {
    FORWARD(cuStreamAddCallback, stream, reinterpret_cast<CUstreamCallback>(callback), data, flags);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    FORWARD(cuCtxGetStreamPriorityRange, least, greatest);
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    FORWARD(cuLaunchHostFunc, stream, function, data);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
    FORWARD(cuStreamCreateWithPriority, stream, flags, priority);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    FORWARD(cuStreamWaitEvent, stream, event, flags);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { FORWARD(cuEventCreate, event, 0); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) { FORWARD(cuEventCreate, event, flags); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { FORWARD(cuEventDestroy, event); }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { FORWARD(cuEventRecord, event, stream); }
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    FORWARD(cuEventRecordWithFlags, event, stream, flags);
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    FORWARD(cuEventElapsedTime, milliseconds, start, end);
}
cudaError_t cudaEventQuery(cudaEvent_t event) { FORWARD(cuEventQuery, event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { FORWARD(cuEventSynchronize, event); }

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    FORWARD(cuThreadExchangeStreamCaptureMode, reinterpret_cast<CUstreamCaptureMode*>(mode));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    FORWARD(cuStreamBeginCapture, stream, static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    FORWARD(cuStreamEndCapture, stream, graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    return capture_info(stream, status);
}

#if CUDART_VERSION >= 12030
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) { FORWARD(cuStreamGetId, stream, id); }
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) { FORWARD(cuStreamGetDevice, stream, device); }

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph, const cudaGraphNode_t* tail,
                                          const cudaGraphEdgeData* edges, std::size_t count,
                                          cudaStreamCaptureMode mode) {
    FORWARD(cuStreamBeginCaptureToGraph, stream, graph, tail, as<const CUgraphEdgeData>(edges), count,
            static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t NEWER_FORM(cudaStreamUpdateCaptureDependencies)(cudaStream_t stream, cudaGraphNode_t* tail,
                                                            const cudaGraphEdgeData* edges, std::size_t count,
                                                            unsigned flags) {
    FORWARD_AT(12030, cuStreamUpdateCaptureDependencies_v2, stream, tail, as<const CUgraphEdgeData>(edges), count,
               flags);
}

#if CUDART_VERSION >= 13000
#define cudaStreamGetCaptureInfo_v3 cudaStreamGetCaptureInfo
#endif
cudaError_t cudaStreamGetCaptureInfo_v3(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                        cudaGraph_t* graph, const cudaGraphNode_t** tail,
                                        const cudaGraphEdgeData** edges, std::size_t* count) {
    if (edges != nullptr) *edges = nullptr;
    return capture_info(stream, status, id, graph, tail, count);
}
#else
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id) {
    return capture_info(stream, status, id);
}
#endif

#if CUDART_VERSION >= 13000
// From CUDA 13.3, whose header is newer than this build's.
cudaError_t cudaStreamBeginRecaptureToGraph(cudaStream_t stream, cudaStreamCaptureMode mode, cudaGraph_t graph,
                                            const void* callback) {
    using Begin = CUresult (*)(CUstream, int, CUgraph, void*, void*);
    WITH_CONTEXT({
        if (callback != nullptr) {
            std::fputs("simulator: the runtime's recapture callback is not modelled\n", stderr);
            check(cudaErrorNotSupported);
        }
        static const DriverFunction begin("cuStreamBeginRecaptureToGraph", driver_version());
        check(reinterpret_cast<Begin>(begin.address())(stream, mode, graph, nullptr, nullptr));
    });
}
#else
cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                        cudaGraph_t* graph, const cudaGraphNode_t** tail, std::size_t* count) {
    return capture_info(stream, status, id, graph, tail, count);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* tail, std::size_t count,
                                                unsigned flags) {
    FORWARD_AT(11030, cuStreamUpdateCaptureDependencies, stream, tail, count, flags);
}
#endif
}

// Streams, and the host functions in them.
#include "driver/captures.hpp"
#include "driver/host_thread.hpp"
#include "driver/limits.hpp"
#include "driver/streams.hpp"

using namespace sim;

namespace {

// Unlike a host function, it is called even if a fault ends the work before it.
struct Callback {
    std::function<void(CUresult)> function;
    const Context* context;
    bool has_started = false;

    Callback(std::function<void(CUresult)> called, const Context* home) : function(std::move(called)), context(home) {}

    ~Callback() {
        if (has_started || context->fault.status == CUDA_SUCCESS) return;
        run_on_host_thread([called = function, status = context->fault.status] { called(status); });
    }
};

}  // namespace

extern "C" {

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int priority) {
    API({
        require(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
        const auto stream = std::make_shared<Stream>(
            Stream{&healthy_context(), flags == CU_STREAM_DEFAULT, std::clamp(priority, limits::greatest_priority, 0)});
        *handle = reinterpret_cast<CUstream>(stream.get());
        machine().streams[*handle] = stream;
    });
}

CUresult cuStreamCreate(CUstream* handle, unsigned flags) { return cuStreamCreateWithPriority(handle, flags, 0); }

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
    API({
        give(least, 0);
        give(greatest, limits::greatest_priority);
    });
}

CUresult cuStreamDestroy(CUstream handle) {
    API({
        const StreamPointer stream = stream_of(handle);
        require(machine().streams.erase(handle) != 0, CUDA_ERROR_INVALID_HANDLE);
        if (stream->capture != nullptr && stream->capture->origin() == stream) close_capture(stream->capture);
    });
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
    API({
        const StreamPointer stream = stream_of(handle);
        *flags = stream->blocking || stream == stream->context->legacy ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    });
}

CUresult cuStreamGetPriority(CUstream handle, int* priority) {
    API({ *priority = stream_of(handle)->priority; });
}

CUresult cuStreamGetId(CUstream handle, unsigned long long* id) {
    API({ *id = stream_of(handle)->id; });
}

CUresult cuStreamGetDevice(CUstream handle, CUdevice* device) {
    API({ *device = stream_of(handle)->context->device->ordinal; });
}

CUresult cuStreamGetCtx_v2(CUstream handle, CUcontext* context, CUgreenCtx* green) {
    API({
        give(context, handle_of(stream_of(handle)->context));
        give(green, nullptr);
    });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) { return cuStreamGetCtx_v2(handle, context, nullptr); }

CUresult cuStreamSetAttribute(CUstream handle, CUstreamAttrID which, const CUstreamAttrValue* value) {
    API({ stream_of(handle)->attributes[which] = *value; });
}

CUresult cuStreamGetAttribute(CUstream handle, CUstreamAttrID which, CUstreamAttrValue* value) {
    API({ *value = stream_of(handle)->attributes[which]; });
}

CUresult cuStreamCopyAttributes(CUstream to, CUstream from) {
    API({ stream_of(to)->attributes = stream_of(from)->attributes; });
}

CUresult cuStreamSynchronize(CUstream handle) {
    API({ synchronize(stream_of(handle)); });
}

CUresult cuStreamQuery(CUstream handle) {
    API({
        const StreamPointer stream = stream_of(handle);
        forbid_capturing(*stream);
        query(end_of(stream));
    });
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
    API({ enqueue_work(stream_of(handle), work_of({.type = CU_GRAPH_NODE_TYPE_HOST, .host = {function, data}})); });
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback function, void* data, unsigned flags) {
    API({
        require(function != nullptr && flags == 0, CUDA_ERROR_INVALID_VALUE);
        const StreamPointer stream = stream_of(handle);
        forbid_capturing(*stream);
        require_usable(*stream);
        const auto callback =
            std::make_shared<Callback>([=](CUresult status) { function(handle, status, data); }, stream->context);
        Operation operation = host_operation([=] { function(handle, CUDA_SUCCESS, data); });
        // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a moved std::function
        operation.may_finish = [callback, has_returned = std::move(operation.may_finish)] {
            callback->has_started = true;
            return has_returned();
        };
        enqueue(stream, std::move(operation));
    });
}
}

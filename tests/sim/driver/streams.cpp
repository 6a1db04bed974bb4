#include "driver/streams.hpp"

#include <unistd.h>

#include <utility>

#include "default_stream.hpp"
#include "driver/captures.hpp"
#include "driver/limits.hpp"
#include "driver/planted.hpp"

namespace sim {
namespace {

// Under MPS, another client's fault ends this one's work too.
void hear_from_neighbours(Context& context) {
    static const auto& faults = *new PlantedFaults(PlantedFaults::in("neighbour"));
    if (Fault fault = faults.next(); fault.status != CUDA_SUCCESS && context.fault.status == CUDA_SUCCESS)
        kill(context, std::move(fault));
}

void report_fault(Context& context) {
    const std::string text = std::exchange(context.fault.text, "");
    if (!text.empty() && write(STDERR_FILENO, text.data(), text.size()) < 0) context.fault.text = text;
    require_healthy(context);
}

// One free place is enough, but making many at once is cheaper.
void wait_for_room(const Stream& stream) {
    const auto is_half_empty = [&] { return stream.queue.size() <= limits::queue_length / 2; };
    for (run_ahead(is_half_empty); stream.queue.size() >= limits::queue_length; run_ahead(is_half_empty))
        let_other_threads_run();
    report_fault(*stream.context);
}

// The legacy stream and the blocking streams wait for each other.
void add_implicit_order(const Stream& stream, Operation& operation) {
    const Stream* legacy = stream.context->legacy.get();
    for (const StreamPointer& other : machine().busy_streams) {
        const bool is_ordered = &stream == legacy ? other->blocking && other->context == stream.context
                                                  : stream.blocking && other.get() == legacy;
        if (is_ordered) operation.after.push_back(end_of(other));
    }
}

Context& context_at(const Point& point) { return point.stream != nullptr ? *point.stream->context : current_context(); }

}  // namespace

StreamPointer stream_of(CUstream handle) {
    if (handle == nullptr) handle = is_per_thread_call ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (handle == CU_STREAM_LEGACY) return current_context().legacy;
    if (handle == CU_STREAM_PER_THREAD) {
        static auto& streams = *new std::map<std::pair<pid_t, std::uint64_t>, StreamPointer>;
        StreamPointer& stream = streams[{gettid(), current_context().id}];
        if (stream == nullptr) stream = std::make_shared<Stream>(Stream{&current_context(), true});
        return stream;
    }
    const auto found = machine().streams.find(handle);
    require(found != machine().streams.end(), CUDA_ERROR_INVALID_HANDLE);
    return found->second;
}

void require_usable(const Stream& stream) {
    require_healthy(*stream.context);
    if (machine().captures.empty()) return;
    forbid_during_capture(capture_blocking(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    require(stream.capture == nullptr || !stream.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

void enqueue(const StreamPointer& stream, Operation operation) {
    if (stream->capture != nullptr) {
        capture(*stream, {.params = {CU_GRAPH_NODE_TYPE_BATCH_MEM_OP}, .operation = std::move(operation)});
        return;
    }
    require_usable(*stream);
    if (stream->queue.size() >= limits::queue_length) wait_for_room(*stream);
    add_implicit_order(*stream, operation);
    submit(stream, std::move(operation));
    shuffle();
}

void wait_until(Context& context, const std::function<bool()>& is_done) {
    hear_from_neighbours(context);
    for (run_ahead(is_done); !is_done(); run_ahead(is_done)) let_other_threads_run();
    report_fault(context);
}

void synchronize(const Point& point) {
    wait_until(context_at(point), [&] { return is_reached(point); });
}

void synchronize(const StreamPointer& stream) {
    forbid_capturing(*stream);
    check_unsafe_call();
    synchronize(end_of(stream));
}

void synchronize(Context& context) {
    for (const auto& capture : machine().captures) {
        if (capture->origin()->context == &context)
            forbid_during_capture(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    std::vector<Point> ends;
    for (const StreamPointer& stream : machine().busy_streams) {
        if (stream->context == &context) ends.push_back(end_of(stream));
    }
    wait_until(context, [&] { return std::ranges::all_of(ends, is_reached); });
}

void query(const Point& point) {
    check_unsafe_call();
    Context& context = context_at(point);
    hear_from_neighbours(context);
    run_due_work();
    require_healthy(context);
    require(is_reached(point), CUDA_ERROR_NOT_READY);
}

void check_unsafe_call() {
    if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
    for (const auto& capture : machine().captures) {
        const bool forbids =
            capture->thread == std::this_thread::get_id()
                ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
                : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (forbids) forbid_during_capture(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
}

void forbid_during_capture(const std::shared_ptr<Capture>& capture, CUresult status) {
    if (capture == nullptr) return;
    capture->invalidated = true;
    throw Error{status};
}

void forbid_capturing(const Stream& stream) {
    forbid_during_capture(stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    forbid_during_capture(capture_blocking(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

std::shared_ptr<Capture> capture_blocking(const Stream& legacy) {
    if (&legacy != legacy.context->legacy.get()) return nullptr;
    const auto is_ordered = [&](const StreamPointer& other) {
        return other->blocking && other->context == legacy.context;
    };
    for (const auto& capture : machine().captures) {
        if (std::ranges::any_of(capture->streams, is_ordered)) return capture;
    }
    return nullptr;
}

}  // namespace sim

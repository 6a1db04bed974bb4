#include "driver/events.hpp"

#include "driver/captures.hpp"
#include "driver/streams.hpp"

namespace sim {

Operation Event::record_operation() {
    capture.reset();
    reached_at = std::make_shared<Clock::time_point>();
    const auto stamp = [time = reached_at, page = shared, number = shared != nullptr ? ++shared->recorded : 0] {
        *time = latest_end();
        if (page != nullptr && page->reached < number) page->reached = number;
        return Fault{};
    };
    return {.run = stamp, .is_awaited_outside = shared != nullptr};
}

Operation Event::wait_operation() const {
    if (shared == nullptr) return {.after = {point}};
    return {.may_finish = [page = shared, number = shared->recorded.load()] { return page->reached >= number; }};
}

Event& new_event(unsigned flags) {
    const bool is_shared = (flags & CU_EVENT_INTERPROCESS) != 0;
    require(flags < CU_EVENT_INTERPROCESS * 2 && (!is_shared || (flags & CU_EVENT_DISABLE_TIMING) != 0),
            CUDA_ERROR_INVALID_VALUE);
    Context& context = healthy_context();
    auto* event = new Event;
    event->context = &context;
    event->flags = flags;
    return *event;
}

}  // namespace sim

using namespace sim;

namespace {

const Event& event_outside_capture(CUevent handle) {
    forbid_during_capture(event_of(handle).capture.lock(), CUDA_ERROR_CAPTURED_EVENT);
    return event_of(handle);
}

void wait_in_capture(const StreamPointer& stream, Event& event, bool is_external) {
    const auto home = event.capture.lock();
    if (is_external) {
        require(stream->capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        capture(*stream, work_of({.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .eventWait = {event.handle()}}));
        return;
    }
    require_usable(*stream);
    if (home != nullptr) {
        join_capture(stream, home, event.capture_tail);
    } else if (event.point.stream != nullptr) {
        forbid_during_capture(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
}

}  // namespace

extern "C" {

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
    API({ *handle = new_event(flags).handle(); });
}

CUresult cuEventDestroy(CUevent handle) {
    API({ delete &event_of(handle); });
}

CUresult cuEventRecordWithFlags(CUevent handle, CUstream stream_handle, unsigned flags) {
    API({
        const StreamPointer stream = stream_of(stream_handle);
        Event& event = event_of(handle);
        require(event.context == stream->context, CUDA_ERROR_INVALID_HANDLE);
        require_usable(*stream);
        if (flags == CU_EVENT_RECORD_EXTERNAL) {
            require(stream->capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
            capture(*stream, work_of({.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .eventRecord = {handle}}));
        } else if (stream->capture != nullptr) {
            event.capture = stream->capture;
            event.capture_tail = stream->capture_tail;
            event.point = {};
        } else {
            enqueue(stream, event.record_operation());
            event_of(handle).point = end_of(stream);  // another thread may have destroyed it meanwhile
        }
    });
}

CUresult cuEventRecord(CUevent event, CUstream stream) { return cuEventRecordWithFlags(event, stream, 0); }

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
    API({
        const StreamPointer stream = stream_of(stream_handle);
        Event& event = event_of(handle);
        const bool is_external = flags == CU_EVENT_WAIT_EXTERNAL;
        if (is_external || stream->capture != nullptr || !event.capture.expired())
            return wait_in_capture(stream, event, is_external);
        enqueue(stream, event.wait_operation());
    });
}

CUresult cuEventQuery(CUevent handle) {
    API({
        const Event& event = event_outside_capture(handle);
        query(event.point.stream != nullptr ? event.point : Point{event.context->legacy});
        require(event.shared == nullptr || event.wait_operation().may_finish(), CUDA_ERROR_NOT_READY);
    });
}

CUresult cuEventSynchronize(CUevent handle) {
    API({
        check_unsafe_call();
        const Event& event = event_outside_capture(handle);
        wait_until(*event.context, [point = event.point, is_shared_reached = event.wait_operation().may_finish] {
            return is_reached(point) && (!is_shared_reached || is_shared_reached());
        });
    });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    API({
        for (CUevent handle : {start, end}) {
            const Event& event = event_outside_capture(handle);
            require(event.reached_at != nullptr && (event.flags & CU_EVENT_DISABLE_TIMING) == 0,
                    CUDA_ERROR_INVALID_HANDLE);
            query(event.point);
        }
        const auto elapsed = *event_of(end).reached_at - *event_of(start).reached_at;
        *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
    });
}

#undef cuEventElapsedTime
[[gnu::alias("cuEventElapsedTime_v2")]] decltype(cuEventElapsedTime_v2) cuEventElapsedTime;
}

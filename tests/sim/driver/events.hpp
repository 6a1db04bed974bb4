#pragma once

#include <atomic>

#include "driver/handles.hpp"

namespace sim {

// In a page that processes share.
struct SharedEvent {
    std::atomic<std::uint64_t> recorded, reached;
};

struct Event : Handled<Event, CUevent> {
    Context* context = nullptr;
    unsigned flags = 0;
    Point point;
    std::shared_ptr<Clock::time_point> reached_at;
    std::weak_ptr<Capture> capture;
    std::vector<Node*> capture_tail;
    std::shared_ptr<SharedEvent> shared;

    // What a stream does for each. After a record is queued, `point` must be set to the stream's end.
    Operation record_operation();
    Operation wait_operation() const;
};

inline Event& event_of(CUevent handle) { return Event::of(handle, CUDA_ERROR_INVALID_HANDLE); }

Event& new_event(unsigned flags);

}  // namespace sim

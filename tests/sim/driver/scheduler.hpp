// The GPUs' time. An operation starts when all that it waits for has ended, and takes its duration. Its effects
// are worked out only when the host looks, so a fault always surfaces at a later call.
#pragma once

#include "driver/machine.hpp"

namespace sim {

inline bool is_reached(const Point& point) {
    return point.stream == nullptr || point.stream->finished >= point.position;
}

inline Point end_of(const StreamPointer& stream) { return {stream, stream->enqueued}; }

// Never waits, and checks nothing.
void submit(const StreamPointer& stream, Operation&& operation);

// With CUDA_SIM_SHUFFLE, the GPUs may get on after a submission.
void shuffle();

// Finishes all that has ended by now.
void run_due_work();

// Also passes over the time that short operations take, until `is_enough`: sleeping would take longer than they do.
void run_ahead(const std::function<bool()>& is_enough);

void let_other_threads_run();

// When the operation that is being finished ended.
Clock::time_point latest_end();

void drop_work(Context& context);
void kill(Context& context, Fault fault);

}  // namespace sim

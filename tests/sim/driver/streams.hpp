// Putting work into streams and waiting for it, under the rules of default streams and of captures.
#pragma once

#include "driver/captures.hpp"
#include "driver/scheduler.hpp"

namespace sim {

StreamPointer stream_of(CUstream handle);

// Joins the stream's capture if there is one, as a node of memory operations. Waits while the queue is full.
void enqueue(const StreamPointer& stream, Operation operation);

// Throws if the stream can take no work: its context is dead, or a capture forbids it.
void require_usable(const Stream& stream);

// These throw the context's fault, after printing its assertion text.
void wait_until(Context& context, const std::function<bool()>& is_done);
void synchronize(const Point& point);
void synchronize(const StreamPointer& stream);
void synchronize(Context& context);

// Throws not-ready or the fault. Like a real query, it is not promised to print assertion text.
void query(const Point& point);

// For calls that a capture forbids unless this thread's mode allows them.
void check_unsafe_call();

// For calls that no capture survives.
void forbid_during_capture(const std::shared_ptr<Capture>& capture, CUresult status);
void forbid_capturing(const Stream& stream);

// While a blocking stream captures, the legacy stream cannot be used.
std::shared_ptr<Capture> capture_blocking(const Stream& legacy);

inline thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

}  // namespace sim

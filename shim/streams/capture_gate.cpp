#include "streams/capture_gate.hpp"

#include <array>

#include "driver/api.hpp"

namespace cudiag::shim {
namespace {

std::atomic<int> in_progress;

// One counter would make launching threads fight over a cache line.
struct alignas(64) Visitors {
    std::atomic<int> count;
};
std::array<Visitors, 32> visitors;

}  // namespace

CaptureGate::CaptureGate() : visitors_(visitors[thread_id() % visitors.size()].count) {
    ++visitors_;
    is_open_ = in_progress == 0;
}

CaptureGate::~CaptureGate() { --visitors_; }

// A visitor can be held up by a full queue, and the program must not hang on the shim.
void close_capture_gate() {
    ++in_progress;
    constexpr std::int64_t patience_microseconds = 5'000'000;
    const std::int64_t start = monotonic_microseconds();
    for (const Visitors& lane : visitors) {
        while (lane.count != 0 && monotonic_microseconds() - start < patience_microseconds) sched_yield();
    }
}

void reopen_capture_gate() { --in_progress; }

Word capture_of(Word stream) {
    const DriverApi* driver = in_progress != 0 ? driver_api() : nullptr;
    if (driver == nullptr) return 0;
    int state = CU_STREAM_CAPTURE_STATUS_NONE;
    Word id = 0;
    const int status = driver->capture_info != nullptr
                           ? driver->capture_info(stream, &state, &id, nullptr, nullptr, nullptr)
                           : driver->is_capturing(stream, &state);
    if (status != 0 || state == CU_STREAM_CAPTURE_STATUS_NONE) return 0;
    return id != 0 ? id : unknown_capture;
}

void reset_capture_gate_after_fork() {
    for (Visitors& lane : visitors) {
        if (lane.count != 0) lane.count = 0;
    }
}

}  // namespace cudiag::shim

// Keeps the shim's own calls out of graph captures, and remembers what goes into each.
#pragma once

#include "gpu/handles.hpp"
#include "hooks/call.hpp"

namespace cudiag::shim {

// While an open gate exists, no capture begins. It is closed while any thread captures, since an event
// wait can draw any stream into that capture at any moment.
class CaptureGate : Pinned {
public:
    CaptureGate();
    ~CaptureGate();
    bool is_open() const { return is_open_; }

private:
    std::atomic<int>& visitors_;
    bool is_open_;
};

// The capture that work in this stream would join, or 0.
Word capture_of(Word stream);
void add_to_capture(Word capture, record::Ref kernel, WaitsFor waits_for);

void on_begin_capture(Call& call);
void on_end_capture(Call& call);

void abandon_capture(Word stream);
// For a call that has just failed with a capture error: this thread's capture, or else another's.
record::CaptureInProgress concerned_capture(std::string_view function);

void reset_captures_after_fork();

}  // namespace cudiag::shim

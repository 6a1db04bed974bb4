// Keeps the shim's own calls out of graph captures.
#pragma once

#include "base/support.hpp"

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

// Before a capture begins, and after it has ended. The first waits until no open gate exists.
void close_capture_gate();
void reopen_capture_gate();

// For a driver that does not number its captures.
constexpr Word unknown_capture = ~Word{0};

// The capture that work in this stream would join, or 0.
Word capture_of(Word stream);

void reset_capture_gate_after_fork();

}  // namespace cudiag::shim

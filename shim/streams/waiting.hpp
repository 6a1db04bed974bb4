// The shim's own waits. None blocks: a kernel may be waiting for this very thread.
#pragma once

#include "arguments/values.hpp"
#include "streams/state.hpp"

namespace cudiag::shim {

// What a poll gives where it would disturb a capture.
constexpr int not_during_capture = 900;

// A wait of the shim's or the program's that ends before the work does, and the next one, count as one.
struct LastWait {
    std::int64_t since_ms, left_ms;

    void begin(std::int64_t now_ms) {
        if (left_ms == 0 || now_ms - left_ms > record::longest_poll_gap_ms) since_ms = now_ms;
    }
};
inline constinit thread_local LastWait last_wait{};

// These return the driver's status: 0 once the work has finished, a sticky code, or not-ready.

int poll_stream(Word handle);

// For all that is in the stream which this thread is launching in.
int wait_for_own(record::Stream& stream, Word handle, std::int64_t microseconds);

// For the launches that are now in another stream of the same context.
int wait_for_other(record::Stream& other, Word own_handle, std::int64_t microseconds);

// How long the next wait may be. Waits that run out use up an allowance of two deadlines, which a sixteenth of the
// time that passes fills again. So they halve the next wait, and what a program can lose to them is bounded.
std::int64_t patience_microseconds();

// Copies the first values from a stream that is empty, and scans them. Returns what is missing of them, or 0.
record::Lapses scan_values_now(const Values& values, Word handle, record::Ref& scan);

}  // namespace cudiag::shim

// The part of the record that shows a hang: what the program waits for, and how long its kernels took before.
// Times are on the machine's monotonic clock.
#pragma once

#include <cstdint>

namespace cudiag::record {

constexpr std::int64_t default_stall_ms = 60'000;

// Polls that are further apart than this are not one wait.
constexpr std::int64_t longest_poll_gap_ms = 1000;

// A thread that is in a call which may block until work has finished, or that keeps asking whether it has.
struct Wait {
    std::int64_t since_ms;   // 0 for none
    std::int64_t polled_ms;  // when it was last told "not ready"; 0 while it is in the call
    std::uint64_t context;   // 0 if it may be any
    std::uint16_t stream;    // in Record::streams; 0 if it may be any

    constexpr std::int64_t lasted_ms(std::int64_t now_ms) const {
        const bool is_open =
            since_ms > 0 && since_ms <= now_ms && (polled_ms == 0 || polled_ms >= now_ms - longest_poll_gap_ms);
        return is_open ? now_ms - since_ms : 0;
    }
};

// From a launch into an idle stream until the stream was seen to be idle again. No launch in it took longer.
struct BusySpell {
    std::uint64_t first_ticket, last_ticket;
    std::int64_t microseconds;
    std::uint16_t stream;
};

}  // namespace cudiag::record

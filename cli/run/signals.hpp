// Makes each signal reach the command exactly once. One sent to `cudiag run` alone is forwarded; one sent
// to the process group, or to every process of a job, has reached the command already. A witness process
// in the same group tells the two apart: it gets only the second kind.
#pragma once

#include <sys/signalfd.h>

#include <chrono>
#include <csignal>
#include <functional>

#include "support/system/files.hpp"

namespace cudiag {

class SignalForwarder {
public:
    // Blocks signals in this process. Make it before any thread or descriptor.
    SignalForwarder();
    ~SignalForwarder();
    SignalForwarder(const SignalForwarder&) = delete;
    SignalForwarder& operator=(const SignalForwarder&) = delete;

    // In the child, before exec.
    void restore_in_child() const;

    // Returns the command's wait status. `on_signal` hears of each signal from outside before it is passed on.
    int wait_for(pid_t command, const std::function<void(int)>& on_signal);

private:
    using Clock = std::chrono::steady_clock;

    struct Sighting {
        int signal;
        Clock::time_point time;
    };

    void start_witness();
    void take_signal(pid_t command, const std::function<void(int)>& on_signal);
    void take_sighting();
    void forward_unwitnessed(pid_t command);

    sigset_t watched_{}, original_mask_{};
    struct sigaction original_child_action_ {};
    Descriptor own_signals_, witness_signals_;
    pid_t witness_ = -1;
    std::vector<Sighting> received_, witnessed_;
};

// Ends this process as the command ended, by the same signal if need be.
[[noreturn]] void exit_like(int wait_status);

}  // namespace cudiag

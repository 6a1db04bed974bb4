// Makes each signal reach the command exactly once. One sent to `cudiag run` alone is forwarded; one sent to the
// process group, or to every process of a job, has reached the command already. Two witnesses tell the three apart.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "cli/run/foreground.hpp"
#include "cli/run/witness.hpp"

namespace cudiag {

inline constexpr std::array ending_signals{SIGTERM, SIGINT, SIGHUP, SIGQUIT};

class SignalForwarder {
public:
    struct Listeners {
        std::function<void(int)> on_signal;  // of each signal from outside, before it is passed on
        std::function<void()> before_stop;   // the command has been suspended, and this process is about to be
    };

    // Blocks signals in this process. Make it before any thread.
    SignalForwarder();

    // In the child, before exec.
    void restore_in_child() const;

    // Returns the command's wait status.
    int wait_for(pid_t command, const Listeners& listeners);

    // Afterwards: the signal that asks this process to end, or 0. One that the command got counts if it did not
    // succeed.
    int request_to_end() const;

private:
    struct Received {
        int signal;
        Witness::Clock::time_point time;
        bool was_for_group = false;
    };

    void take_signal(pid_t command, const Listeners& listeners);
    void forward_unwitnessed(pid_t command);
    void stop_like(pid_t command, int signal, const Listeners& listeners);

    sigset_t original_mask_{};
    struct sigaction original_child_action_ {};
    Descriptor own_signals_;
    std::optional<Witness> insider_, outsider_;
    Foreground foreground_;
    std::vector<Received> received_;
    int told_to_end_ = 0;
};

// Ends this process as the command ended, by the same signal if need be.
[[noreturn]] void exit_like(int wait_status);

}  // namespace cudiag

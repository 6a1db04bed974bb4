#include "cli/run/signals.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "support/system/programs.hpp"

namespace cudiag {
namespace {

// How far apart a scheduler may signal the processes of one job.
constexpr std::chrono::milliseconds witness_patience(250);

void take_default_action(int signal) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

SignalForwarder::SignalForwarder() {
    sigfillset(&watched_);
    // These come of this process's own faults and writes.
    for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) sigdelset(&watched_, own);
    sigprocmask(SIG_BLOCK, &watched_, &original_mask_);
    const struct sigaction default_action {};
    sigaction(SIGCHLD, &default_action, &original_child_action_);  // if ignored, the status would be lost
    start_witness();
    own_signals_ = Descriptor(signalfd(-1, &watched_, SFD_CLOEXEC));
    if (!own_signals_.is_open()) throw UserError("cannot watch signals: " + error_text());
}

SignalForwarder::~SignalForwarder() {
    if (witness_ <= 0) return;
    kill(witness_, SIGKILL);
    waitpid(witness_, nullptr, 0);
}

void SignalForwarder::start_witness() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    witness_signals_ = Descriptor(ends[0]);
    const Descriptor writer(ends[1]);
    const pid_t parent = getpid();
    witness_ = fork();
    if (witness_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "signal-witness");  // so that `pkill cudiag` counts as sent to the wrapper alone
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(standard);
    while (getppid() == parent) {
        const int signal = sigwaitinfo(&watched_, nullptr);
        if (signal > 0 && write(writer.get(), &signal, sizeof signal) < 0) break;
    }
    _exit(0);
}

void SignalForwarder::restore_in_child() const {
    sigaction(SIGCHLD, &original_child_action_, nullptr);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void SignalForwarder::take_signal(pid_t command, const std::function<void(int)>& on_signal) {
    signalfd_siginfo info{};
    if (read(own_signals_.get(), &info, sizeof info) != sizeof info) return;
    const int signal = static_cast<int>(info.ssi_signo);
    // The command may signal its parent, and this process's own writes raise SIGPIPE.
    if (signal == SIGCHLD || std::cmp_equal(info.ssi_pid, getpid()) || std::cmp_equal(info.ssi_pid, command)) return;
    on_signal(signal);
    // A command that leads a group of its own would have led the terminal's. A resize is passed on once
    // the relay's terminal has the new size.
    if (signal == SIGWINCH || (info.ssi_code == SI_KERNEL && getpgid(command) != getpgrp())) {
        kill(command, signal);
    } else {
        received_.push_back({signal, Clock::now()});
    }
}

void SignalForwarder::take_sighting() {
    int signal = 0;
    if (read(witness_signals_.get(), &signal, sizeof signal) == sizeof signal) {
        witnessed_.push_back({signal, Clock::now()});
    } else {
        witness_signals_.reset();
    }
}

void SignalForwarder::forward_unwitnessed(pid_t command) {
    const auto is_old = [now = Clock::now()](const Sighting& sighting) {
        return now - sighting.time > witness_patience;
    };
    std::erase_if(received_, [&](const Sighting& own) {
        if (std::ranges::count(witnessed_, own.signal, &Sighting::signal) > 0) return true;
        if (is_old(own)) kill(command, own.signal);
        return is_old(own);
    });
    std::erase_if(witnessed_, is_old);
}

int SignalForwarder::wait_for(pid_t command, const std::function<void(int)>& on_signal) {
    for (;;) {
        int status = 0;
        if (waitpid(command, &status, WNOHANG | WUNTRACED) == command) {
            if (!WIFSTOPPED(status)) return status;
            // The shell waits for this process, so it must stop too. SIGSTOP is a debugger's or the scheduler's affair.
            if (WSTOPSIG(status) != SIGSTOP) {
                received_.clear();
                take_default_action(WSTOPSIG(status));
            }
        }
        std::array<pollfd, 2> watched{{{own_signals_.get(), POLLIN, 0}, {witness_signals_.get(), POLLIN, 0}}};
        const int ready = poll(watched.data(), watched.size(), received_.empty() && witnessed_.empty() ? -1 : 10);
        if (ready > 0 && watched[0].revents != 0) take_signal(command, on_signal);
        if (ready > 0 && watched[1].revents != 0) take_sighting();
        forward_unwitnessed(command);
    }
}

void exit_like(int wait_status) {
    if (WIFSIGNALED(wait_status)) {
        const rlimit no_core{};  // this process's core would overwrite the command's
        setrlimit(RLIMIT_CORE, &no_core);
        prctl(PR_SET_DUMPABLE, 0);
        take_default_action(WTERMSIG(wait_status));
    }
    _exit(shell_status(wait_status));
}

}  // namespace cudiag

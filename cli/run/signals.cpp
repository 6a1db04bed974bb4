#include "cli/run/signals.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <thread>

#include "support/system/programs.hpp"

namespace cudiag {
namespace {

// A pager beneath a script is suspended with it, but first puts the screen back.
constexpr std::chrono::milliseconds time_to_tidy_up(50);

bool is_ending(int signal) { return std::ranges::count(ending_signals, signal) > 0; }

void take_default_action(int signal) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

// Alone, the command would have led the group that this process leads.
void send_to_group_of(pid_t command, int signal) {
    const pid_t group = getpgid(command);
    if (group > 0) kill(leads_group() ? -group : command, signal);
}

}  // namespace

SignalForwarder::SignalForwarder() {
    sigset_t watched;
    sigfillset(&watched);
    // These come of this process's own faults and writes.
    for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) sigdelset(&watched, own);
    sigprocmask(SIG_BLOCK, &watched, &original_mask_);
    const struct sigaction default_action {};
    sigaction(SIGCHLD, &default_action, &original_child_action_);  // if ignored, the status would be lost
    insider_.emplace(watched, Witness::Place::in_group);
    outsider_.emplace(watched, Witness::Place::outside_group);
    own_signals_ = Descriptor(signalfd(-1, &watched, SFD_CLOEXEC));
    if (!own_signals_.is_open()) throw UserError("cannot watch signals: " + error_text());
}

void SignalForwarder::restore_in_child() const {
    sigaction(SIGCHLD, &original_child_action_, nullptr);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void SignalForwarder::take_signal(pid_t command, const Listeners& listeners) {
    signalfd_siginfo info{};
    if (read(own_signals_.get(), &info, sizeof info) != sizeof info) return;
    const int signal = static_cast<int>(info.ssi_signo);
    // The command may signal its parent, and this process's own writes raise SIGPIPE.
    if (signal == SIGCHLD || std::cmp_equal(info.ssi_pid, getpid()) || std::cmp_equal(info.ssi_pid, command)) return;
    listeners.on_signal(signal);
    if (is_ending(signal)) told_to_end_ = signal;
    if (info.ssi_code == SI_KERNEL && getpgid(command) != getpgrp()) {
        send_to_group_of(command, signal);  // from the terminal
    } else {
        received_.push_back({signal, Witness::Clock::now()});
    }
}

void SignalForwarder::forward_unwitnessed(pid_t command) {
    for (Received& own : received_) own.was_for_group = own.was_for_group || insider_->has_just_seen(own.signal);
    std::erase_if(received_, [&](const Received& own) {
        if (outsider_->has_just_seen(own.signal) || (own.was_for_group && getpgid(command) == getpgrp())) return true;
        if (Witness::Clock::now() - own.time <= Witness::patience) return false;
        if (!own.was_for_group) kill(command, own.signal);
        if (own.was_for_group && leads_group()) send_to_group_of(command, own.signal);
        return true;
    });
}

// The shell waits for this process, so it must stop too.
void SignalForwarder::stop_like(pid_t command, int signal, const Listeners& listeners) {
    if ((signal == SIGTTIN || signal == SIGTTOU) && foreground_.lend_to(command)) return;
    // SIGSTOP is a debugger's or the scheduler's affair, unless it is a shell's `suspend`.
    if (signal == SIGSTOP && !foreground_.is_held_by(command)) return;
    std::this_thread::sleep_for(time_to_tidy_up);
    listeners.before_stop();
    siginfo_t change{};
    if (waitid(P_PID, static_cast<id_t>(command), &change, WCONTINUED | WEXITED | WNOHANG | WNOWAIT) == 0 &&
        change.si_pid != 0)
        return;
    std::erase_if(received_, [](const Received& own) { return own.signal == SIGTSTP || own.signal == SIGCONT; });
    take_default_action(signal);
}

int SignalForwarder::wait_for(pid_t command, const Listeners& listeners) {
    int status = 0;
    for (;;) {
        if (waitpid(command, &status, WNOHANG | WUNTRACED) == command) {
            if (!WIFSTOPPED(status)) break;
            stop_like(command, WSTOPSIG(status), listeners);
        }
        std::array<pollfd, 3> watched{
            {{own_signals_.get(), POLLIN, 0}, {insider_->awaited(), POLLIN, 0}, {outsider_->awaited(), POLLIN, 0}}};
        if (poll(watched.data(), watched.size(), received_.empty() ? foreground_.patience_ms() : 10) == 0)
            foreground_.lend_to(command);
        if (watched[0].revents != 0) take_signal(command, listeners);
        if (watched[1].revents != 0) insider_->listen();
        if (watched[2].revents != 0) outsider_->listen();
        forward_unwitnessed(command);
    }
    foreground_.take_back_from(command);
    if (status == 0) told_to_end_ = 0;
    if (WIFSIGNALED(status) && is_ending(WTERMSIG(status))) told_to_end_ = WTERMSIG(status);
    return status;
}

int SignalForwarder::request_to_end() const {
    sigset_t pending;
    sigpending(&pending);
    const auto* waiting =
        std::ranges::find_if(ending_signals, [&](int signal) { return sigismember(&pending, signal) == 1; });
    return waiting != ending_signals.end() ? *waiting : told_to_end_;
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

#include "process/interruption.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <mutex>

#include "process/reporter.hpp"
#include "record/record_file.hpp"

namespace cudiag::shim {
namespace {

constexpr std::array interruptions{SIGINT, SIGTERM};

SpinLock interruption_lock;
int waiting_threads;
std::array<struct sigaction, interruptions.size()> earlier_actions;
std::atomic<Callback> markers_reader;
std::atomic<bool> is_reported;

bool report_if_stalled() {
    record::Record* record = existing_record();
    if (record == nullptr || record->header.pid != getpid()) return false;
    const std::int64_t now = monotonic_milliseconds();
    const auto is_long = [&](const record::Wait& wait) { return wait.lasted_ms(now) >= record->header.stall_ms; };
    markers_reader.load()();
    record->header.interrupted_ms = now;
    return std::ranges::any_of(record->waits, is_long) && (is_reported.exchange(true) || report_interruption(*record));
}

void on_interruption(int signal, siginfo_t* info, void* context) {
    const KeepErrno keep_errno;
    const struct sigaction earlier = earlier_actions[signal == interruptions[0] ? 0 : 1];
    const bool is_stored = report_if_stalled();
    if (earlier.sa_handler == SIG_DFL) {
        if (is_stored) remove_record_file();
        sigaction(signal, &earlier, nullptr);
        std::raise(signal);  // delivered when this handler returns
    } else if ((earlier.sa_flags & SA_SIGINFO) != 0) {
        earlier.sa_sigaction(signal, info, context);
    } else {
        earlier.sa_handler(signal);
    }
}

void restore_actions() {
    for (std::size_t index = 0; index < interruptions.size(); ++index) {
        struct sigaction now {};
        sigaction(interruptions[index], nullptr, &now);
        if (now.sa_sigaction == on_interruption) sigaction(interruptions[index], &earlier_actions[index], nullptr);
    }
}

}  // namespace

void watch_for_interruption(Callback read_markers) {
    const std::lock_guard guard(interruption_lock);
    if (waiting_threads++ != 0) return;
    locate_reporter();
    markers_reader = read_markers;
    is_reported = false;
    for (std::size_t index = 0; index < interruptions.size(); ++index) {
        struct sigaction action {};
        sigaction(interruptions[index], nullptr, &action);
        if (action.sa_handler == SIG_IGN || action.sa_sigaction == on_interruption) continue;
        earlier_actions[index] = action;
        action.sa_sigaction = on_interruption;
        action.sa_flags |= SA_SIGINFO;
        sigaction(interruptions[index], &action, nullptr);
    }
}

void stop_watching_for_interruption() {
    const std::lock_guard guard(interruption_lock);
    if (--waiting_threads == 0) restore_actions();
}

void reset_interruption_after_fork() {
    if (waiting_threads != 0) restore_actions();
    waiting_threads = 0;
}

}  // namespace cudiag::shim

#include "process/ending.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/settings.hpp"
#include "process/host_crash.hpp"
#include "process/living_on.hpp"
#include "process/reporter.hpp"
#include "process/rerun.hpp"
#include "record/record_file.hpp"
#include "record/supervisor.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

constexpr std::array fatal_signals{SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE};

std::atomic<bool> has_ended;
std::atomic<bool> was_fault_stored, was_refusal_stored;
std::atomic<bool> watches_signals, watches_host_crash;
struct sigaction earlier_abort_action;
std::atomic<void (*)()> look_before_abort;

// A rank with no failure of its own still tells how far it came, and that the job ran on its node.
bool is_wanted_as_witness(record::Record& record, int code) {
    const Settings& given = settings();
    if (given.keep_record) return true;
    if (load(record.job.is_member) == 0) return false;
    const bool folder_exists = given.report_folder[0] != '\0' && access(given.report_folder.data(), F_OK) == 0;
    const bool is_restarted = number_in_variable("TORCHELASTIC_RESTART_COUNT") > 0;
    return given.run_marker[0] != '\0' || folder_exists || is_restarted ||
           (code != 0 && load(record.job.communicator_count) != 0);
}

// The driver may have been told not to abort, and then the program can end without having met its fault.
bool may_have_dump(const record::Header& header) {
    const bool was_aborted = header.ending == record::Ending::signalled && header.ending_code == SIGABRT;
    return header.dump_file[0] != '\0' && (was_aborted || access(header.dump_file.data(), F_OK) == 0);
}

bool is_counted_in_spool() { return settings().has_spool && settings().run_marker[0] == '\0'; }

void restore(int signal) {
    struct sigaction earlier {};
    if (signal == SIGABRT) earlier = earlier_abort_action;
    sigaction(signal, &earlier, nullptr);
}

void on_fatal_signal(int signal, siginfo_t* info, void* context) {
    const KeepErrno keep_errno;
    if (const auto look = look_before_abort.load(); look != nullptr && signal == SIGABRT) look();
    if (signal == SIGSEGV && info != nullptr && context != nullptr) record_crash_on_device_memory(*info, context);
    finish_record(record::Ending::signalled, signal);
    restore(signal);
    // It is delivered when this handler returns, as it first came, so a core file has the same address and registers.
    if (info == nullptr || syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), signal, info) != 0)
        std::raise(signal);
}

void watch_signal(int signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, signal == SIGABRT ? &earlier_abort_action : &action);
    if (action.sa_handler != SIG_DFL) return;  // the program may survive it, as a JVM does SIGSEGV
    action.sa_sigaction = on_fatal_signal;
    action.sa_flags = SA_ONSTACK | SA_SIGINFO;
    sigaction(signal, &action, nullptr);
}

}  // namespace

bool is_refused_work(const record::Failure& entry) {
    if (entry.last == 0 || entry.context_status != 0 || entry.sequel.place_succeeded != 0) return false;
    return entry.is_launch != 0 || entry.image != 0 ||
           is_refused_for_argument(entry.library, failure_arena().text_at(entry.function), entry.status);
}

bool has_finding_however_it_ends() {
    const auto is_programs_own = [](const record::Failure& one) { return one.nested == 0 && is_refused_work(one); };
    return has_fault() || (load(the_record().header.has_refused_launch) != 0 &&
                           std::ranges::any_of(the_record().failures, is_programs_own));
}

void finish_record(record::Ending ending, int code) {
    record::Record* record = existing_record();
    // A vfork() child shares this memory and has another pid.
    if (record == nullptr || record->header.pid != getpid() || has_ended.exchange(true)) return;
    call_off_report_of_fault();
    record::Header& header = record->header;
    header.ending_code = code;
    store(record->job.ended_ms, monotonic_milliseconds());
    store(header.ending, ending);

    const bool has_failures = load(header.failure_count) != 0 || header.crash.address != 0;
    const bool all_were_handled = load(header.failures_before_last_work) == load(header.failure_count);
    const bool may_have_finding = has_finding_however_it_ends() || code != 0;
    // A worker may exit with 0 and leave its parent to print the error, which only `cudiag run` sees.
    const bool is_witness = is_wanted_as_witness(*record, code) || may_have_dump(header);
    const bool is_wanted = is_witness || (has_failures && (may_have_finding || !all_were_handled));
    const bool is_handed_over = is_wanted && hand_over_to_supervisor(record_path());
    header.has_reported = static_cast<std::uint8_t>(!is_handed_over);
    wake_supervisor();
    if (is_handed_over) return;
    if (has_failures && may_have_finding) {
        if (!report(*record)) return;
    } else if (is_witness || is_counted_in_spool() || (code == 0 && may_follow_a_failed_run())) {
        report_quietly(*record);
    }
    remove_record_file();
}

void watch_for_fatal_signals() {
    if (watches_signals.exchange(true)) return;
    for (const int signal : fatal_signals) {
        if (signal != SIGABRT || look_before_abort == nullptr) watch_signal(signal);
    }
}

bool watch_for_abort(void (*look)()) {
    if (look_before_abort.exchange(look) != nullptr) return false;
    if (!watches_signals) watch_signal(SIGABRT);
    return true;
}

void stop_watching_for_fatal_signals() {
    if (!watches_signals) return;
    const auto is_ours = [](int signal) {
        struct sigaction action {};
        return sigaction(signal, nullptr, &action) == 0 && action.sa_sigaction == on_fatal_signal;
    };
    if (!is_ours(SIGABRT)) return;  // a later handler may pass the signal on to ours, which must not pass it back
    for (const int signal : fatal_signals) {
        const bool is_watched_for_good =
            (signal == SIGABRT && look_before_abort != nullptr) || (signal == SIGSEGV && watches_host_crash);
        if (is_ours(signal) && !is_watched_for_good) restore(signal);
    }
    watches_signals = false;
}

void watch_for_host_crash() {
    if (watches_host_crash.load(std::memory_order_relaxed) || watches_host_crash.exchange(true)) return;
    locate_reporter();
    watch_signal(SIGSEGV);
}

void watch_for_termination() {
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) watch_signal(signal);
}

void store_early_if_unsupervised() {
    record::Record& record = the_record();
    const bool is_fault = has_fault();
    if ((!is_fault && load(record.header.has_refused_launch) == 0) || load(record.job.is_member) == 0) return;
    if ((is_fault ? was_fault_stored : was_refusal_stored).exchange(true)) return;
    if (*record_path() == '\0' || !is_supervised()) report_quietly(record);
}

void reset_ending_after_fork() { has_ended = was_fault_stored = was_refusal_stored = false; }

}  // namespace cudiag::shim

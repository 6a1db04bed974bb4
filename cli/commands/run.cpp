#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>

#include "analyzers/diagnosis/diagnose.hpp"
#include "cli/commands/command.hpp"
#include "cli/folder/announce.hpp"
#include "cli/run/conclusion.hpp"
#include "cli/run/descriptors.hpp"
#include "cli/run/preload.hpp"
#include "cli/run/relay.hpp"
#include "cli/run/signals.hpp"
#include "sources/site/advice_file.hpp"
#include "support/system/programs.hpp"
#include "support/system/self.hpp"
#include "support/system/terminal.hpp"

namespace cudiag {
namespace {

struct RunOptions {
    std::string mode;
    std::string folder;
    bool cupti = false;
    bool dump = false;
    bool quiet = false;
    bool keep = false;
    std::string stall;
    std::vector<std::string> command;
};

void prepare_environment(const RunOptions& options, const ReportFolder& folder, const RunMarker& marker) {
    add_shim_to_environment();
    setenv("CUDIAG_MODE", options.mode.c_str(), 1);
    setenv("CUDIAG_DIR", folder.path().c_str(), 1);
    setenv(record::marker_variable, marker.path().c_str(), 1);
    if (!options.stall.empty()) setenv("CUDIAG_STALL", options.stall.c_str(), 1);
    if (options.cupti) setenv("CUDIAG_CUPTI", "1", 1);
    if (options.dump) setenv("CUDIAG_DUMP", "1", 1);
    if (options.keep && !is_keeping()) setenv("CUDIAG_KEEP", "1", 1);
}

void start(const RunOptions& options, const SignalForwarder& signals, const Relay& relay, const RemoteRanks& remote,
           Outcome& outcome) {
    try {
        outcome.pid = start_program(options.command, [&] {
            prctl(PR_SET_PDEATHSIG, SIGKILL);  // SIGKILL is the one signal that cannot be forwarded
            relay.attach_child();
            signals.restore_in_child();
            if (remote.are_expected() && !options.keep) setenv("CUDIAG_KEEP", keep_for_run, 1);
        });
    } catch (const std::system_error& error) {
        outcome.start_error = error.code().value();
    }
}

std::int64_t stall_milliseconds(const std::string& seconds) {
    constexpr double year = 365 * 24 * 3600;
    if (seconds.empty()) return record::default_stall_ms;
    char* end = nullptr;
    const double value = std::strtod(seconds.c_str(), &end);
    if (*end != '\0' || std::isnan(value) || value < 0 || value > year)
        throw UserError("--stall and CUDIAG_STALL take a number of seconds, not " + seconds);
    return static_cast<std::int64_t>(std::ceil(value * 1000));
}

// Once one rank has obeyed its SIGTERM, mpirun may kill the rest, whose snapshots may not be written yet.
void give_other_ranks_time(const Monitor& monitor, const Run& run) {
    constexpr std::int64_t grace_ms = 600;
    const auto told = monitor.told_to_stop_ms();
    if (told && run.is_under_mpi())
        std::this_thread::sleep_for(std::chrono::milliseconds(*told + grace_ms - monotonic_ms()));
}

// A program without the relay's hooks may have asked for the size before the stand-in had it.
void follow_resize(const Relay& relay, pid_t command) {
    relay.copy_window_size();
    if (relay.is_terminal() && !has_relay_hooks(command)) kill(command, SIGWINCH);
}

// Alone, the command would have met the error itself. It must not seem to have succeeded.
void account_for_lost_output(int error, int& wait_status) {
    if (error == 0) return;
    if (error != EPIPE) say("some of the command's output could not be written: " + error_text(error));
    if (wait_status != 0) return;
    wait_status = W_EXITCODE(EXIT_FAILURE, 0);
    if (error == EPIPE) wait_status = W_EXITCODE(0, SIGPIPE);
    if (error == EFBIG) wait_status = W_EXITCODE(0, SIGXFSZ);
}

std::string what_it_does(const RunOptions& options) {
    return fmt::format("watching in {} mode{}", options.mode,
                       options.dump ? "; at a GPU fault the driver will write a core dump and abort the process" : "");
}

Outcome supervise(const RunOptions& options, const ReportFolder& folder, const Run& run,
                  const InheritedDescriptors& inherited) {
    const std::int64_t stall_ms = stall_milliseconds(options.stall);
    const bool speaks = !options.quiet && (!run.cohort || run.cohort->rank == 0);
    const RemoteRanks remote(options.command, folder, run);
    if (run.cohort) folder.marks(run).sign_on();
    Outcome outcome;
    SignalForwarder signals;
    RunMarker marker;
    prepare_environment(options, folder, marker);
    Relay relay(inherited.sharing_stderr());
    add_relay_hooks_to_environment(relay.link());
    start(options, signals, relay, remote, outcome);
    if (outcome.start_error != 0) return outcome;
    inherited.release();
    if (speaks) say(what_it_does(options));
    relay.start();
    Symbolizer symbolizer;
    Monitor monitor(marker, folder, run, symbolizer, stall_ms, [&] { return relay.so_far(); });
    const auto on_signal = [&](int signal) {
        if (signal == SIGWINCH) follow_resize(relay, outcome.pid);
        monitor.note_signal(signal);
    };
    outcome.wait_status = signals.wait_for(outcome.pid, {on_signal, [&] { relay.catch_up(); }});
    const bool is_passed_on = relay.finish([&] { return signals.request_to_end() != 0; });
    monitor.finish();
    marker.withdraw();
    monitor.records().refresh_at_end();
    if (outcome.wait_status != 0 || !monitor.records().all().empty()) outcome.output = relay.so_far();
    bool saw_cuda = !marker.no_process_used_cuda();
    try {
        const bool has_failed =
            Conclusion{folder,  run,        monitor,      remote,
                       outcome, symbolizer, options.keep, saw_cuda ? command_line(options.command) : ""}
                .draw();
        saw_cuda = saw_cuda || has_failed || remote.have_reported();
        if (!has_failed && outcome.wait_status != 0 && outcome.output.unread_bytes != 0 && speaks)
            say(unread_text_notice(outcome.output));
        remote.conclude(options.keep);
        if (options.keep && !has_failed && speaks && variable("CUDIAG_KEEP") != keep_for_run)
            say("kept for comparison: " + shortened(folder.path()));
    } catch (const std::exception& error) {  // the command's exit status must survive whatever happens here
        say(fmt::format("the diagnosis failed: {}", error.what()));
    }
    if (!saw_cuda && speaks) {
        say("warning: no process was seen to use CUDA; if the program runs in a container or over ssh, run cudiag "
            "there");
    }
    if (!is_passed_on && outcome.wait_status == 0) outcome.wait_status = W_EXITCODE(0, signals.request_to_end());
    account_for_lost_output(relay.error(), outcome.wait_status);
    give_other_ranks_time(monitor, run);
    return outcome;
}

Run new_run(const RunOptions& options) {
    const Placement placement = own_placement();
    Run run = Run::of(getpid(), epoch_ms(), placement);
    run.has_signed_on = true;
    // Ranks that were started by hand belong together if they are given one folder.
    if (!run.cohort && placement.rank && placement.world_size > 1 && !options.folder.empty())
        run.cohort = {"ranks", *placement.rank, placement.world_size};
    return run;
}

// CLI11 could read the variable, but some of its releases ignore a bad value in silence.
std::string default_mode() {
    std::string mode = variable("CUDIAG_MODE").empty() ? site_advice().mode : variable("CUDIAG_MODE");
    if (mode.empty()) return "sync";
    if (std::ranges::find(modes, mode) == modes.end())
        throw UserError("CUDIAG_MODE must be sync, async or off, not " + mode);
    return mode;
}

int run_command(RunOptions options) {
    if (options.command.empty()) throw UserError("no command was given; try: cudiag run python train.py");
    if (options.mode.empty()) options.mode = default_mode();
    const InheritedDescriptors inherited;
    options.keep = options.keep || is_keeping();
    options.dump = options.dump || (!variable("CUDIAG_DUMP").empty() && variable("CUDIAG_DUMP") != "0");
    const Run run = new_run(options);
    const Outcome outcome =
        supervise(options, ReportFolder::for_run(run, working_folder(), options.folder), run, inherited);
    if (outcome.start_error == 0) exit_like(outcome.wait_status);
    const bool is_missing = outcome.start_error == ENOENT;
    say(fmt::format("{}: {}", options.command.front(),
                    is_missing ? "command not found" : error_text(outcome.start_error)));
    return is_missing ? 127 : 126;
}

RunOptions run_options;

}  // namespace

Command run_subcommand() {
    return {
        .name = "run",
        .summary = "Run a command, and diagnose it if CUDA fails. Exits as the command did.",
        .options = {{"--mode", "sync waits after each launch (default), async marks progress, off adds no GPU work",
                     &run_options.mode, modes},
                    {"--dir",
                     "The report's folder (default: a new one in ./cudiag-reports)",
                     &run_options.folder,
                     {},
                     "CUDIAG_DIR"},
                    {"--cupti", "Also watch calls inside a statically linked CUDA runtime", &run_options.cupti},
                    {"--dump", "Find the line within the kernel from a GPU core dump; a fault then aborts the process",
                     &run_options.dump},
                    {"--keep", "Store the report of a healthy run too, to compare with one that failed",
                     &run_options.keep},
                    {"--stall",
                     "Seconds after which a wait for one kernel, or a rank with no progress, is a hang (default: 60; "
                     "0: never)",
                     &run_options.stall,
                     {},
                     "CUDIAG_STALL"},
                    {"--quiet", "Print nothing unless there is a finding", &run_options.quiet}},
        .examples = {"cudiag run python train.py", "cudiag run --mode async -- python train.py --epochs 3",
                     "srun cudiag run python train.py"},
        .trailing_command = &run_options.command,
        .run = [] { return run_command(run_options); },
    };
}

}  // namespace cudiag

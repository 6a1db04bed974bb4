#include <fmt/format.h>

#include <csignal>
#include <fstream>

#include "cli/commands/command.hpp"
#include "cli/folder/announce.hpp"
#include "cli/folder/own_report.hpp"
#include "cli/folder/rerun.hpp"
#include "cli/folder/spool.hpp"
#include "cli/folder/stay.hpp"
#include "sources/record/dumps.hpp"
#include "sources/record/evidence.hpp"
#include "sources/record/files.hpp"
#include "sources/record/hang.hpp"
#include "sources/record/job.hpp"
#include "support/system/self.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t largest_environment = 8 << 20;

std::string read_proc(int pid, const char* name) {
    return start_of_file(fmt::format("/proc/{}/{}", pid, name), largest_environment);
}

// Counted from 1, as in proc(5). The name in field 2 may hold spaces.
std::int64_t status_field(int pid, std::size_t field) {
    const std::string status = read_proc(pid, "stat");
    const std::vector<std::string> fields = split(status.substr(status.rfind(')') + 1), ' ');
    return field - 2 < fields.size() ? parse_integer(fields[field - 2]).value_or(0) : 0;
}

int parent_of(int pid) { return static_cast<int>(status_field(pid, 4)); }

bool runs_under_shim(int pid, const std::string& executable) {
    std::error_code error;
    return fs::equivalent(fmt::format("/proc/{}/exe", pid), executable, error) &&
           contains(read_proc(pid, "environ"), "libcudiag");
}

// Every worker must arrive at the same time, so it comes from the kernel: its boot, to the second, plus ticks.
std::optional<std::int64_t> started_ms(int pid) {
    std::ifstream statistics("/proc/stat");
    std::int64_t boot_seconds = 0;
    for (std::string word; boot_seconds == 0 && statistics >> word;) {
        if (word == "btime") statistics >> boot_seconds;
    }
    const std::int64_t ticks = status_field(pid, 22);
    if (boot_seconds == 0 || ticks == 0) return std::nullopt;
    return boot_seconds * 1000 + ticks * 1000 / sysconf(_SC_CLK_TCK);
}

// Its cells show their own findings, and each command that a cell starts is a run of its own.
bool is_notebook(int pid) { return variable("CUDIAG_NOTEBOOK_PID") == std::to_string(pid); }

// Workers share the run, and so the folder, of the program that started them.
Run run_of(const RecordView& view) {
    const record::Header& header = view.header();
    int first = header.pid;  // not looked up: its parent may have ended it by now
    for (int parent = header.parent_pid; !is_notebook(parent) && runs_under_shim(parent, view.text(header.executable));
         parent = parent_of(parent))
        first = parent;
    Run run = Run::of(first, started_ms(first).value_or(header.started_ms), placement_of(view));
    run.fresh_from_ms = header.started_ms;
    return run;
}

// The processes of one preloaded script or Ray job are no reruns of each other.
void supersede_earlier_commands(const RecordView& view, const ReportFolder& folder, Run run) {
    const Placement placement = placement_of(view);
    if (!placement.rank && !placement.job_id.empty() && folder.marks(run).has_failure_in(placement.job_id)) return;
    for (int parent = view.header().parent_pid;
         !is_notebook(parent) && contains(read_proc(parent, "environ"), "libcudiag"); parent = parent_of(parent))
        run.fresh_from_ms = started_ms(parent).value_or(run.fresh_from_ms);
    supersede_earlier_runs(folder, run, ranks_in({}, placement));
}

bool is_spotless(const record::Header& header) {
    return record::exited_with_0(header) && header.failure_count == 0 && !dump_of(header);
}

void store_quietly(const std::vector<Report>& reports, const ReportFolder& folder, const Run& run, bool is_merged) {
    try {
        if (is_merged) {
            folder.store(reports, run);
        } else {
            folder.add(reports, run);
        }
    } catch (const UserError&) {
        return;  // a failure is still shown when the process ends, and a healthy one must not notice
    }
}

// Returns 0 if it stored anything.
int report_interruption(const RecordView& view, const ReportFolder& folder, const Run& run) {
    Symbolizer symbolizer;
    std::optional<Hang> hang = read_hang(view, StreamWatch::in_record(view, view.header().interrupted_ms), symbolizer);
    if (!hang && !is_one_of_many(view)) return 1;
    Evidence evidence = evidence_from(view, symbolizer);
    evidence.hang = std::move(hang);
    note_that_it_is_alive(evidence, Moment::stalled);
    if (evidence.hang) {
        announce_early(report_of(evidence), folder, run);
    } else {
        folder.store({report_of(evidence)}, run);
        point_to_waiting_ranks(folder, run);
    }
    return 0;
}

// Whether its report is wanted even if it has no failure of its own.
bool is_needed_as_witness(const RecordView& view, bool has_job_failed, bool is_for_run) {
    if (is_keeping() && !is_for_run) return true;
    return is_one_of_many(view) && (has_job_failed || is_for_run || placement_of(view).attempt > 0);
}

bool lives_on = false, is_interrupted = false;

// What the shim starts, with its record on stdin, when there is no `cudiag run`.
int report_record() {
    const RecordView view = read_record(STDIN_FILENO);
    const record::Header& header = view.header();
    if (is_notebook(header.pid) && (record::exited_with_0(header) || record::ended_by(header, SIGTERM)) &&
        !is_keeping())
        return 0;
    if (is_notebook(header.pid) && lives_on) return 1;
    const Run run = run_of(view);
    const ReportFolder folder =
        ReportFolder::for_run(run, view.text(header.working_folder), view.text(header.report_folder));
    if (is_interrupted) return report_interruption(view, folder, run);
    if (record::exited_with_0(header) && header.has_fault == 0 && header.has_refused_launch == 0)
        supersede_earlier_commands(view, folder, run);
    const bool has_job_failed = folder.marks(run).has_failure_in(placement_of(view).job_id);
    const bool is_for_run = variable("CUDIAG_KEEP") == keep_for_run;
    const bool is_witness = is_needed_as_witness(view, has_job_failed, is_for_run);
    if (is_spotless(header) && !is_witness && own_spool().empty()) return 0;

    Symbolizer symbolizer;
    Evidence evidence = is_spotless(header) && (is_for_run || !is_witness) ? brief_evidence_from(view, symbolizer)
                                                                           : evidence_from(view, symbolizer);
    if (evidence.dump) remove_old_dumps(temporary_folder());
    const bool is_running = header.ending == record::Ending::unknown;
    if (is_running) evidence.job.moment = Moment::running;
    if (lives_on) {
        note_that_it_lives_on(evidence);
        return announce_early(report_of(evidence), folder, run) ? 0 : 1;
    }
    const std::vector<Report> reports{report_of(evidence)};
    if (!is_running) note_stay(run, placement_of(view), reports.front().processes.at(0).command, reports);
    const std::set<int> shown = header.was_fault_shown != 0 ? std::set{header.pid} : std::set<int>();
    if (!is_running && announce(reports, folder, run, shown)) return 0;
    // A library that probes its kernels has the shim ask too, and the process may be healthy.
    if (is_running ? reports.front().findings.empty() : !is_witness) return 0;
    store_quietly(reports, folder, run, !is_for_run || is_running || has_job_failed);
    return 0;
}

}  // namespace

Command report_record_subcommand() {
    return {.name = "report-record",
            .options = {{"--lives-on", "Show its fault now", &lives_on},
                        {"--interrupted", "Show its hang now", &is_interrupted}},
            .run = report_record};
}

}  // namespace cudiag

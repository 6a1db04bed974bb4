#include "cli/run/conclusion.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "analyzers/job/merge.hpp"
#include "analyzers/log/story.hpp"
#include "cli/folder/announce.hpp"
#include "cli/folder/own_report.hpp"
#include "cli/folder/rerun.hpp"
#include "cli/folder/stay.hpp"
#include "sources/log/output_reader.hpp"
#include "sources/machine/measure.hpp"
#include "sources/record/dumps.hpp"
#include "sources/record/evidence.hpp"
#include "sources/record/files.hpp"
#include "sources/record/hang.hpp"
#include "sources/record/job.hpp"
#include "support/system/self.hpp"

namespace cudiag {
namespace {

bool starts_remote_ranks(const std::vector<std::string>& command) {
    const std::string_view program = file_name(command.front());
    return program == "srun" || program.starts_with("mpirun") || program.starts_with("mpiexec");
}

void add_ending(Process& process, int wait_status) {
    const bool exited = WIFEXITED(wait_status);
    process.ending = exited ? record::Ending::exited : record::Ending::signalled;
    process.ending_code = exited ? WEXITSTATUS(wait_status) : WTERMSIG(wait_status);
}

// A worker that a signal kills writes nothing, but its launcher prints which signal it was.
void add_printed_ending(Process& process, const Output& output) {
    for (const Message& message : output.messages) {
        const int signal = small_number(text_named(message.values, "worker_signal"));
        if (signal != 0 && text_named(message.values, "worker_pid") == std::to_string(process.pid))
            add_ending(process, W_EXITCODE(0, signal));
    }
}

Evidence evidence_of_process(const Conclusion& end, const RecordView& view, bool is_brief) {
    Evidence evidence = is_brief ? brief_evidence_from(view, end.symbolizer) : evidence_from(view, end.symbolizer);
    evidence.output = end.outcome.output;
    evidence.process.command_succeeded = end.outcome.wait_status == 0;
    if (evidence.process.pid == end.outcome.pid) add_ending(evidence.process, end.outcome.wait_status);
    if (evidence.process.ending == record::Ending::unknown) add_printed_ending(evidence.process, end.outcome.output);
    Job& job = evidence.job;
    job.checkpoint = end.monitor.checkpoint_of(evidence.process.pid);
    if (job.observed_ms == 0) job.observed_ms = monotonic_ms();
    if (const auto told = end.monitor.told_to_stop_ms(); told && *told <= job.observed_ms) {
        job.moment = Moment::told_to_stop;
        job.observed_ms = *told;
    }
    return evidence;
}

// Stands for a command none of whose processes left a record.
Evidence evidence_of_command(const Conclusion& end) {
    Evidence evidence{.process = {.pid = end.outcome.pid, .host = host_name(), .started_ms = end.run.started_ms}};
    add_ending(evidence.process, end.outcome.wait_status);
    place(own_placement(), evidence);
    return evidence;
}

// The text alone can name what no record saw: a static runtime, a missing library, a framework's own check.
void add_findings_from_output(const Conclusion& end, const Output& output, std::vector<Report>& reports) {
    const int status = end.outcome.wait_status;
    const bool was_stopped = WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM);
    if (status == 0 || was_stopped || end.monitor.told_to_stop_ms() || std::ranges::any_of(reports, has_news)) return;
    if (end.outcome.output.holds_diagnosis) return;
    Evidence command = evidence_of_command(end);
    if (end.remote.are_expected()) command.process.host.clear();  // the text came from some other node
    command.output = end.outcome.output;
    add_loader_failure(command);
    if (!command.failures.empty()) {
        reports.push_back(report_of(command));
        return;
    }
    Evidence text = evidence_from(output);
    text.output->is_given_log = false;
    std::vector<Finding> findings = report_of(text).findings;
    if (!findings.empty()) attribute(std::move(findings), report_of(command), reports);
}

// A rank cannot know that the others will succeed, so it leaves its report, and the last one removes them all.
void leave_word_for_other_ranks(const Conclusion& end, std::vector<Report> reports) {
    if (reports.empty()) reports.push_back(report_of(evidence_of_command(end)));
    const Marks marks = end.folder.marks(end.run);
    if (marks.has_failure_in(own_placement().job_id) || end.folder.is_merged()) {
        end.folder.store(reports, end.run);
    } else {
        end.folder.add(reports, end.run);
    }
    marks.note_end();
    if (end.run.is_restart || !marks.sign_off()) {
        sum_up_if_last(end.folder, end.run);
        return;
    }
    std::vector<fs::path> files = end.folder.files();
    std::erase_if(files, [&](const fs::path& file) { return ProcessFile::named(file).cohort != end.run.tag(); });
    end.folder.withdraw(files);
    end.folder.remove_if_empty(end.run);
}

void store_without_finding(const Conclusion& end, const std::vector<Report>& reports, bool has_job_failed) {
    if (end.outcome.wait_status == 0 || !has_job_failed) {
        supersede_earlier_runs(end.folder, end.run, ranks_in(reports, own_placement()));
        has_job_failed = has_job_failed && end.folder.marks(end.run).has_any_failure();
    }
    const bool was_terminated = end.monitor.was_terminated() && end.outcome.wait_status != 0;
    if (!reports.empty() && (end.keep || was_terminated || (has_job_failed && !end.run.cohort))) {
        end.folder.store(reports, end.run);
        end.folder.marks(end.run).note_end();
        sum_up_if_last(end.folder, end.run);
    } else if (end.run.cohort) {
        leave_word_for_other_ranks(end, reports);
    } else {
        end.folder.withdraw(end.monitor.snapshots());
        end.folder.remove_if_empty(end.run);
    }
}

struct Records {
    Output output;  // with what the records say of its messages
    std::vector<Report> reports;
    std::vector<const HeldRecord*> done;
    std::vector<fs::path> witnesses;  // processes with no failure of their own
};

Report diagnose_record(const Conclusion& end, const fs::path& file, const Pulse& pulse, const StreamWatch* hang,
                       Output& output) {
    if (!pulse.has_failures && hang == nullptr) return {};
    const RecordView view = read_record(file);
    Evidence evidence = evidence_of_process(end, view, false);
    if (hang != nullptr) evidence.hang = read_hang(view, *hang, end.symbolizer);
    mark_survived_messages(evidence, output);
    return report_of(evidence);
}

Records diagnose_records(const Conclusion& end) {
    Records records{end.outcome.output};
    for (const auto& [report, counts_after_success] : end.monitor.early_reports()) {
        if (counts_after_success || end.keep || end.outcome.wait_status != 0) records.reports.push_back(report);
    }
    for (const auto& [name, entry] : end.monitor.records().all()) {
        const fs::path file = entry.record.path();
        const std::optional<Pulse>& pulse = entry.pulse;
        // One that outlives the command will report for itself, but a fault should not wait for that.
        const bool has_ended = pulse ? !pulse->is_alive : !is_locked(file);
        if (has_ended) records.done.push_back(&entry.record);
        if (!pulse || (!has_ended && !pulse->has_fault && !pulse->counts_collectives)) continue;
        try {
            const StreamWatch* hang = has_ended ? end.monitor.hang_of(name) : nullptr;
            Report report = diagnose_record(end, file, *pulse, hang, records.output);
            if (has_news(report) && (has_ended || pulse->has_fault)) {
                records.reports.push_back(std::move(report));
            } else if (pulse->is_member || end.keep) {
                records.witnesses.push_back(file);
            }
        } catch (const UserError&) {
            continue;  // it is no record
        }
    }
    return records;
}

// True if the folder holds a failure of their job.
bool add_witnesses(const Conclusion& end, Records& records) {
    const bool are_needed = end.keep || end.run.cohort || end.outcome.wait_status != 0 || !records.reports.empty() ||
                            end.folder.is_merged();
    if (!are_needed) return false;
    bool has_job_failed = false;
    for (const fs::path& file : records.witnesses) {
        try {
            const RecordView view = read_record(file);
            if (!end.keep && !is_one_of_many(view)) continue;
            has_job_failed = has_job_failed || end.folder.marks(end.run).has_failure_in(placement_of(view).job_id);
            const bool has_succeeded = record::exited_with_0(view.header());
            records.reports.push_back(report_of(evidence_of_process(end, view, has_succeeded && !end.keep)));
        } catch (const UserError&) {
            continue;
        }
    }
    return has_job_failed;
}

}  // namespace

RemoteRanks::RemoteRanks(const std::vector<std::string>& command, const ReportFolder& folder, const Run& run)
    : are_expected_(starts_remote_ranks(command)), folder_(folder), run_(run) {
    if (are_expected_) files_before_ = folder.files();
}

std::vector<fs::path> RemoteRanks::new_files() const {
    if (!are_expected_) return {};
    std::vector<fs::path> files = folder_.files();
    std::erase_if(files, [&](const fs::path& file) { return std::ranges::binary_search(files_before_, file); });
    return files;
}

bool RemoteRanks::have_reported() const {
    return std::ranges::any_of(new_files(),
                               [&](const fs::path& file) { return ProcessFile::named(file).run != run_.name(); });
}

void RemoteRanks::conclude(bool keep) const {
    if (!have_reported() || sum_up(folder_, run_) || keep) return;
    folder_.withdraw(new_files());
    folder_.remove_if_empty(run_);
}

bool Conclusion::draw() const {
    Records records = diagnose_records(*this);
    const bool has_job_failed = add_witnesses(*this, records);
    std::vector<Report>& reports = records.reports;
    add_findings_from_output(*this, records.output, reports);
    if (keep && reports.empty() && !remote.have_reported()) reports.push_back(report_of(evidence_of_command(*this)));

    if (!command.empty() && !remote.are_expected()) note_stay(run, own_placement(), command, reports);
    const bool has_failed = announce(reports, folder, run, monitor.shown_processes());
    for (const HeldRecord* record : records.done) record->remove_name();
    if (has_failed) remove_old_dumps(temporary_folder());
    try {
        if (!has_failed) store_without_finding(*this, reports, has_job_failed);
    } catch (const UserError& error) {
        if (keep) throw UserError("cannot write the report to " + shortened(folder.path()) + ": " + error.what());
    }
    return has_failed;
}

}  // namespace cudiag

#include "cli/folder/rerun.hpp"

#include <fmt/format.h>

#include <set>

#include "cli/folder/own_report.hpp"
#include "report/dates/dates.hpp"

namespace cudiag {
namespace {

// A cohort that has the name of this one may be this one, whose ranks each answer for their own files.
std::string run_of(const ProcessFile& file, const Run& run) {
    return file.cohort == run.tag() ? file.run : file.cohort;
}

// Ranks may start one after another, so a file that is older than this run can still be a peer's.
bool is_repeated_by(const ProcessFile& file, const Run& run, const std::vector<int>& ranks) {
    const std::optional<std::int64_t> rank = parse_integer(file.rank);
    if (!rank || ranks.empty() || std::ranges::find(ranks, *rank) != ranks.end()) return true;
    return run.cohort && (file.cohort != run.tag() || (!run.cohort->is_unique && *rank >= run.cohort->size));
}

std::vector<fs::path> files_of_earlier_runs(const ReportFolder& folder, const Run& run, const std::vector<int>& ranks) {
    std::vector<fs::path> files = folder.files();
    std::erase_if(files, [&](const fs::path& file) {
        const std::string name = ProcessFile::named(file).run;
        return name.empty() || name == run.name();
    });
    std::set<std::string> repeated;
    for (const fs::path& file : files) {
        const ProcessFile old = ProcessFile::named(file);
        if (is_repeated_by(old, run, ranks)) repeated.insert(run_of(old, run));
    }
    // One rank does this for its cohort, or the work would grow with the square of its size.
    const auto is_of_another = [&](const fs::path& file) { return ProcessFile::named(file).cohort != run.tag(); };
    if (run.cohort && std::ranges::any_of(files, is_of_another) && !folder.marks(run).claim("supersede"))
        std::erase_if(files, is_of_another);
    std::erase_if(files, [&](const fs::path& file) {
        return !repeated.contains(run_of(ProcessFile::named(file), run)) || modified_ms(file) > run.fresh_from_ms;
    });
    return files;
}

void note_after_latest(const ReportFolder& own, const Run& run) {
    const std::optional<ReportFolder> latest = ReportFolder::latest(own.path().parent_path());
    if (latest && latest->path() != own.path() && !latest->files().empty() && latest->stored_ms() <= run.fresh_from_ms)
        latest->note_rerun(run);
}

Report report_of_rerun(std::int64_t started_ms, const fs::path& before) {
    Report report{.verdict = fmt::format("no CUDA failure in the latest run, of {}", date_for_people(started_ms))};
    const std::string command = "cudiag report " + shell_quoted(before.string());
    try {
        const Report earlier = gather({before});
        const std::optional<Period> period = period_of(earlier);
        if (!earlier.findings.empty() && period)
            report.notes.push_back(fmt::format("the run of {} failed: {}", date_for_people(period->last_ms), command));
    } catch (const UserError&) {
        report.notes.push_back("what an earlier run stored cannot be read: " + command);
    }
    return finished(report);
}

}  // namespace

std::vector<int> ranks_in(const std::vector<Report>& process_reports, const Placement& placement) {
    std::vector<int> ranks;
    for (const Report& report : process_reports) {
        if (!report.processes.empty() && report.processes.front().rank) ranks.push_back(*report.processes.front().rank);
    }
    if (ranks.empty() && placement.rank) ranks.push_back(*placement.rank);
    return ranks;
}

void supersede_earlier_runs(const ReportFolder& folder, const Run& run, const std::vector<int>& ranks) {
    if (run.is_restart) return;
    try {
        const bool is_later_rank = !run.cohort && !ranks.empty() && std::ranges::min(ranks) > 0;
        if (folder.is_default() && !is_later_rank) note_after_latest(folder, run);
        const std::vector<fs::path> files = files_of_earlier_runs(folder, run, ranks);
        if (!files.empty() || folder.rerun_ms()) folder.note_rerun(run);
        folder.set_aside(files, run);
    } catch (const UserError&) {
        return;  // a healthy run must not notice
    }
}

std::optional<Report> report_of_rerun_into(const ReportFolder& folder) {
    const std::optional<std::int64_t> rerun = folder.rerun_ms();
    if (!rerun || !folder.files().empty()) return std::nullopt;
    return report_of_rerun(*rerun, folder.earlier());
}

std::optional<Report> report_of_rerun_after(const ReportFolder& latest) {
    const std::optional<std::int64_t> rerun = latest.rerun_ms();
    if (!rerun || latest.files().empty() || rerun < latest.stored_ms()) return std::nullopt;
    return report_of_rerun(*rerun, latest.path());
}

}  // namespace cudiag

#include "cli/folder/folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <ctime>
#include <set>

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/job/merge.hpp"
#include "analyzers/job/run_differences.hpp"
#include "report/json/json.hpp"
#include "report/render/render.hpp"
#include "sources/site/advice_file.hpp"

namespace cudiag {
namespace {

constexpr const char* default_parent = "cudiag-reports";

// If every rank of a larger job read all the others' files, the work would grow with the square of its size.
constexpr std::size_t most_files_merged_by_all = 64;

std::string dated_name(const Run& run) {
    const std::time_t seconds = run.started_ms / 1000;
    std::tm local{};
    std::array<char, 64> stamp{};
    if (localtime_r(&seconds, &local) != nullptr) std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", &local);
    return fmt::format("{}-{}", stamp.data(), run.pid);
}

std::vector<fs::path> files_of(const fs::path& run) {
    if (is_file(run)) return {run};
    std::error_code error;
    if (!fs::is_directory(run, error))
        throw UserError(
            fmt::format("cannot read {}: {}", run.string(), error ? error.message() : "it is not a folder"));
    for (const fs::path& folder : {run, run / "processes"}) {
        if (access(folder.c_str(), R_OK | X_OK) != 0 && errno != ENOENT)
            throw UserError(fmt::format("cannot read {}: {}", folder.string(), error_text()));
    }
    std::vector<fs::path> files = process_files(run);
    if (files.empty() && fs::exists(run / "report.json", error)) files.push_back(run / "report.json");
    return files;
}

}  // namespace

Report load_report(const fs::path& file) {
    constexpr std::size_t largest_report = 256 << 20;
    try {
        return report_from_json(read_file(file, largest_report));
    } catch (const UserError& error) {
        throw UserError(fmt::format("cannot read {}: {}", file.string(), error.what()));
    }
}

Report gather(const std::vector<fs::path>& runs) {
    std::vector<std::string> files;
    Tally tally;
    RunDifferences differences({runs.begin(), runs.end()});
    for (std::size_t run = 0; run < runs.size(); ++run) {
        const std::vector<fs::path> own = files_of(runs[run]);
        const bool is_merged = own.size() == 1 && (own[0] == runs[run] || own[0].filename() == "report.json");
        if (is_merged && runs.size() == 1) return load_report(own[0]);
        std::size_t unreadable = 0;
        for (const fs::path& file : own) {
            try {
                const Report report = load_report(file);
                tally.add(report, files.size(), run);
                if (runs.size() > 1) differences.add(report, run);
                files.push_back(file);
            } catch (const UserError& problem) {
                if (++unreadable == own.size()) throw;
                const std::string rank = ProcessFile::named(file).rank;
                tally.add_note((rank.empty() ? "" : "rank " + rank + ": ") + problem.what());
            }
        }
    }
    const auto reload = [&](std::size_t number) {
        try {
            return load_report(files[number]);
        } catch (const UserError&) {
            return Report();  // a running job has withdrawn it
        }
    };
    Report merged = merge_reports(tally, reload, site_advice());
    if (runs.size() > 1) differences.describe(merged, jobs_in(tally));
    return merged;
}

ReportFolder ReportFolder::for_run(const Run& run, const fs::path& working_folder, const fs::path& chosen) {
    const std::string name = run.cohort ? run.cohort->name : dated_name(run);
    const fs::path path = working_folder / (chosen.empty() ? fs::path(default_parent) / name : chosen);
    return ReportFolder((path / "").lexically_normal().parent_path());
}

std::optional<ReportFolder> ReportFolder::latest() {
    std::optional<ReportFolder> latest;
    auto newest = fs::file_time_type::min();
    for (const fs::path& folder : entries_of(default_parent)) {
        std::error_code error;
        // Its ranks may have been killed before any of them had merged.
        const auto written =
            fs::last_write_time(folder / (is_file(folder / "report.json") ? "report.json" : "processes"), error);
        if (error || written < newest) continue;
        newest = written;
        latest.emplace(folder);
    }
    return latest;
}

// A process of a new run replaces those of earlier runs that have the same host and rank.
void ReportFolder::make_room(const std::vector<Report>& process_reports, const Run& run) const {
    std::vector<ProcessFile> added;
    added.reserve(process_reports.size());
    for (const Report& report : process_reports) added.push_back(ProcessFile::of(report, run));
    for (const fs::path& file : process_files(path_)) {
        const ProcessFile old = ProcessFile::named(file);
        for (const ProcessFile& one : added) {
            if (old.host != one.host || old.name() == one.name()) continue;
            if (old.process == one.process && (old.rank == one.rank || old.run == one.run)) {
                unlink(file.c_str());
            } else if (old.rank == one.rank && old.run != one.run && modified_ms(file) <= run.fresh_from_ms) {
                make_private_folder(path_ / "earlier");
                rename(file.c_str(), (path_ / "earlier" / file.filename()).c_str());
            }
        }
    }
}

void ReportFolder::add(const std::vector<Report>& process_reports, const Run& run) const {
    // A healthy run beside this one may remove a folder just after it was seen to be there.
    for (int attempts = 3;;) {
        try {
            if (make_private_folder(path_)) marks(run).note_folder_is_ours();
            make_private_folder(path_ / "processes");
            for (const Report& report : process_reports)
                replace_file(file_of(report, run), to_json(report, Layout::compact));
            break;
        } catch (const UserError&) {
            if (--attempts == 0) throw;
        }
    }
    make_room(process_reports, run);
    for (const Report& report : process_reports) {
        if (std::ranges::all_of(report.findings, is_consequence)) continue;
        for (const ListedProcess& process : report.processes) marks(run).note_failure_in(process.job.id);
    }
}

void ReportFolder::store(const std::vector<Report>& process_reports, const Run& run) const {
    add(process_reports, run);
    const std::size_t count = process_files(path_).size();
    if (count <= most_files_merged_by_all) {
        merge();
        return;
    }
    // One rank merges for each new finding, and each time the files have doubled. The last to end does too.
    bool is_due = !run.cohort && process_reports.size() > most_files_merged_by_all;
    std::set<std::string> occasions{std::to_string(std::bit_width(count))};
    for (const Report& report : process_reports) {
        for (const Finding& finding : report.findings) occasions.insert(identity_of(finding));
    }
    for (const std::string& occasion : occasions) is_due = marks(run).claim("merge " + occasion) || is_due;
    if (is_due) write_merged(load());
}

void ReportFolder::write_merged(const Report& merged) const {
    replace_file(path_ / "report.json", to_json(merged));
    replace_file(path_ / "report.md", render_markdown(merged, own_prose()));
}

// Whoever finds that another process has written meanwhile merges again, so the last word is complete.
void ReportFolder::merge() const {
    const auto state = [&] {
        std::vector<std::pair<fs::path, std::optional<std::int64_t>>> files;
        for (const fs::path& file : process_files(path_)) files.emplace_back(file, modified_ms(file));
        return files;
    };
    for (auto before = state(); !before.empty();) {
        write_merged(load());
        auto after = state();
        if (after == before || after.size() > most_files_merged_by_all) return;
        before = std::move(after);
    }
    for (const char* name : {"report.json", "report.md"}) unlink((path_ / name).c_str());
}

void ReportFolder::bring_up_to_date(const Report& merged) const {
    const auto merged_at = modified_ms(path_ / "report.md");
    if (merged.findings.empty() || merged_at >= modified_ms(path_ / "processes")) return;
    if (merged_at && process_files(path_).size() <= most_files_merged_by_all) return;
    try {
        write_merged(merged);
    } catch (const UserError&) {
        return;  // the folder may be another user's, and its report is still shown
    }
}

void ReportFolder::withdraw(const std::vector<fs::path>& files) const {
    if (files.empty()) return;
    for (const fs::path& file : files) unlink(file.c_str());
    if (is_file(path_ / "report.json") && process_files(path_).size() <= most_files_merged_by_all) merge();
}

void ReportFolder::remove_if_empty(const Run& run) const {
    if (rmdir((path_ / "processes").c_str()) != 0 || !marks(run).clear() || rmdir(path_.c_str()) != 0) return;
    if (path_.parent_path().filename() == default_parent) rmdir(path_.parent_path().c_str());
}

}  // namespace cudiag

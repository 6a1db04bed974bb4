#include "cli/folder/folder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <ctime>
#include <set>

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/job/merge.hpp"
#include "analyzers/job/run_differences.hpp"
#include "analyzers/kernel/hang.hpp"
#include "cli/folder/spool.hpp"
#include "report/json/json.hpp"
#include "report/render/render.hpp"
#include "sources/site/advice_file.hpp"

namespace cudiag {
namespace {

constexpr const char* rerun_note = "rerun";

// If every rank of a larger job read all the others' files, the work would grow with the square of its size.
constexpr std::size_t most_files_merged_by_all = 64;

std::string dated_name(const Run& run) {
    const std::time_t seconds = run.started_ms / 1000;
    std::tm local{};
    std::array<char, 64> stamp{};
    if (localtime_r(&seconds, &local) != nullptr) std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", &local);
    return fmt::format("{}-{}", stamp.data(), run.pid);
}

// In a folder that several users work in, the first of them has the usual name.
fs::path parent_in(const fs::path& working_folder) {
    const fs::path usual = working_folder / ReportFolder::default_parent;
    return is_closed(usual) ? fs::path(fmt::format("{}-{}", usual.string(), geteuid())) : usual;
}

fs::path usual_parent(const fs::path& working_folder) {
    return own_spool().empty() ? parent_in(working_folder) : own_spool();
}

// earlier/ has the files of many runs. Each host and rank is given as it last was.
std::vector<fs::path> last_of_each_rank(std::vector<fs::path> files) {
    const auto start_of = [](const ProcessFile& one) { return parse_integer(one.run.substr(one.run.find('.') + 1)); };
    std::erase_if(files, [](const fs::path& file) { return ProcessFile::named(file).run.empty(); });
    std::map<std::string, std::optional<std::int64_t>> last;
    for (const fs::path& file : files) {
        const ProcessFile one = ProcessFile::named(file);
        last[one.host + one.rank] = std::max(last[one.host + one.rank], start_of(one));
    }
    std::erase_if(files, [&](const fs::path& file) {
        const ProcessFile one = ProcessFile::named(file);
        return start_of(one) != last[one.host + one.rank];
    });
    return files;
}

// One that only looks like a report is still read, so that the user learns what is wrong with it.
bool is_another_programs_json(const fs::path& file) {
    const std::string text = start_of_file(file, largest_report);
    return trim(text).starts_with('{') && !contains(text, R"("schema")");
}

std::vector<fs::path> files_of(const fs::path& run) {
    if (is_file(run)) return {run};
    std::error_code error;
    if (!fs::is_directory(run, error))
        throw UserError(
            fmt::format("cannot read {}: {}", run.string(), error ? error.message() : "it is not a folder"));
    std::vector<fs::path> files = ReportFolder(run).files();
    if (!files.empty()) return files;
    for (const fs::path& folder : {run, run / "processes"}) {
        if (fs::is_directory(folder, error) && access(folder.c_str(), R_OK | X_OK) != 0)
            throw UserError(fmt::format("cannot read {}: {}", folder.string(), error_text()));
    }
    for (const fs::path& folder : Places(run).candidates()) {
        if (is_file(folder / "report.json") && !is_another_programs_json(folder / "report.json"))
            return {folder / "report.json"};
    }
    return last_of_each_rank(process_files_in(run));
}

}  // namespace

Report load_report(const fs::path& file) {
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
    std::string name = run.cohort ? run.cohort->name : run.step;
    if (name.empty()) name = dated_name(run);
    const fs::path path = chosen.empty() ? usual_parent(working_folder) / name : working_folder / chosen;
    return ReportFolder((path / "").lexically_normal().parent_path());
}

std::optional<ReportFolder> ReportFolder::latest(const fs::path& parent) { return newest_of(entries_of(parent)); }

// The spool has the reports of all of this user's jobs, so within a job only that one's count.
std::optional<ReportFolder> ReportFolder::latest() {
    std::vector<fs::path> folders = entries_of(own_spool());
    const std::string job = variable("SLURM_JOB_ID");
    const auto is_of_job = [&](const std::string& name) {
        return contains_any(name, {"-" + job + ".", "-" + job + "-"});
    };
    std::erase_if(folders, [&](const fs::path& folder) { return !job.empty() && !is_of_job(folder.filename()); });
    std::ranges::copy(entries_of(parent_in({})), std::back_inserter(folders));
    return newest_of(folders);
}

std::optional<ReportFolder> ReportFolder::newest_of(const std::vector<fs::path>& folders) {
    std::optional<ReportFolder> latest;
    auto newest = fs::file_time_type::min();
    for (const fs::path& folder : folders) {
        std::error_code error;
        // Its ranks may have been killed before any of them had merged.
        const auto written = fs::last_write_time(
            is_file(folder / "report.json") ? folder / "report.json" : Places(folder).processes(), error);
        if (error || written < newest) continue;
        newest = written;
        latest.emplace(folder);
    }
    return latest;
}

void ReportFolder::move_to_earlier(const fs::path& file) const {
    const fs::path folder = earlier();
    places_.make(folder);
    rename(file.c_str(), (folder / file.filename()).c_str());
}

// A process of a new run replaces those of earlier runs that have the same host and rank.
void ReportFolder::make_room(const std::vector<Report>& process_reports, const Run& run) const {
    std::vector<ProcessFile> added;
    added.reserve(process_reports.size());
    for (const Report& report : process_reports) added.push_back(ProcessFile::of(report, run));
    for (const fs::path& file : files()) {
        const ProcessFile old = ProcessFile::named(file);
        for (const ProcessFile& one : added) {
            if (old.host != one.host || old.name() == one.name()) continue;
            if (old.process == one.process && (old.rank == one.rank || old.run == one.run)) {
                unlink(file.c_str());
            } else if (old.rank == one.rank && old.run != one.run && !run.is_restart &&
                       modified_ms(file) <= run.fresh_from_ms) {
                move_to_earlier(file);
            }
        }
    }
}

void ReportFolder::add(const std::vector<Report>& process_reports, const Run& run) const {
    // A healthy run beside this one may remove a folder just after it was seen to be there.
    for (int attempts = 3;;) {
        try {
            pages().adopt_unnoted();
            const fs::path folder = places_.processes();
            places_.make(folder);
            for (const Report& report : process_reports)
                replace_file(folder / ProcessFile::of(report, run).name(), to_json(report, Layout::compact));
            break;
        } catch (const UserError&) {
            if (--attempts == 0) throw;
        }
    }
    make_room(process_reports, run);
    for (const Report& report : process_reports) {
        const auto may_pass = [](const Finding& one) { return is_consequence(one) || one.cause == hang_cause; };
        if (std::ranges::all_of(report.findings, may_pass)) continue;
        for (const ListedProcess& process : report.processes) marks(run).note_failure_in(process.job.id);
    }
}

void ReportFolder::store(const std::vector<Report>& process_reports, const Run& run) const {
    add(process_reports, run);
    const std::size_t count = files().size();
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
    if (is_due) pages().write(load());
}

// Whoever finds that another process has written meanwhile merges again, so the last word is complete.
void ReportFolder::merge() const {
    const auto state = [&] {
        std::vector<std::pair<fs::path, std::optional<std::int64_t>>> times;
        for (const fs::path& file : files()) times.emplace_back(file, modified_ms(file));
        return times;
    };
    for (auto before = state(); !before.empty();) {
        pages().write(load());
        auto after = state();
        if (after == before || after.size() > most_files_merged_by_all) return;
        before = std::move(after);
    }
    pages().remove();
}

void ReportFolder::bring_up_to_date(const Report& merged) const {
    const std::size_t count = files().size();
    if (merged.findings.empty() || count == 0) return;
    // A page that the user has edited, or that an earlier release wrote, is no reason to write another.
    const bool was_merged_here = is_process_file(path() / "report.json");
    const auto merged_at = modified_ms(was_merged_here ? path() / "report.md" : page());
    if (merged_at && (count <= most_files_merged_by_all || merged_at >= stored_ms())) return;
    try {
        pages().adopt_unnoted();
        pages().write(merged);
    } catch (const UserError&) {
        return;  // the folder may be another user's, and its report is still shown
    }
}

void ReportFolder::merge_what_is_left() const {
    if (is_merged() && files().size() <= most_files_merged_by_all) merge();
}

void ReportFolder::withdraw(const std::vector<fs::path>& files) const {
    if (files.empty()) return;
    for (const fs::path& file : files) {
        if (!ProcessFile::named(file).run.empty()) unlink(file.c_str());
    }
    merge_what_is_left();
}

void ReportFolder::remove_if_empty(const Run& run) const {
    if (!files().empty()) return;
    marks(run).clear();
    marks(run).forget_earlier_failures();
    if (!is_taken(earlier())) places_.remove_what_was_made();
}

void ReportFolder::set_aside(const std::vector<fs::path>& files, const Run& run) const {
    if (files.empty()) return;
    pages().adopt_unnoted();
    places_.note_made(places_.processes());
    for (const fs::path& file : files) move_to_earlier(file);
    merge_what_is_left();
    if (this->files().size() > most_files_merged_by_all || !load().findings.empty()) return;
    marks(run).forget_earlier_failures();
    if (const Report old = gather({earlier()}); !old.findings.empty())
        keep_page(places_, render_markdown(old, own_prose()), ".md");
}

void ReportFolder::add_to_earlier(const Report& process_report, const Run& run) const {
    const fs::path folder = earlier();
    places_.make(folder);
    replace_file(folder / ProcessFile::of(process_report, run).name(), to_json(process_report, Layout::compact));
}

void ReportFolder::note_rerun(const Run& run) const { places_.note(rerun_note, std::to_string(run.fresh_from_ms)); }

std::optional<std::int64_t> ReportFolder::rerun_ms() const {
    return parse_integer(start_of_file(places_.marks() / rerun_note));
}

}  // namespace cudiag

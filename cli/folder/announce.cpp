#include "cli/folder/announce.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "analyzers/job/merge.hpp"
#include "cli/folder/own_report.hpp"
#include "report/render/render.hpp"
#include "sources/site/advice_file.hpp"
#include "support/system/self.hpp"
#include "support/system/terminal.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using namespace std::chrono_literals;

constexpr int most_echoes = 2;

bool is_summed_up_above() { return variable("CUDIAG_KEEP") == keep_for_run; }

std::string pointer_to(const ReportFolder& folder) {
    return "report for a bug tracker: " + printable(shortened(folder.page()));
}

void show(const Report& report, const std::string& last_line) {
    write_all(STDERR_FILENO, "\n" + render_text(report, colour_of(STDERR_FILENO)) + "\n" + last_line + "\n");
}

std::string rows_of(const Report& report) {
    std::string text;
    for (const Table& table : report.tables) {
        for (const auto& row : table.rows) text += "cudiag: " + printable(row.at(0)) + "\n";
    }
    return text;
}

// The line that says why not, if they could not be stored.
std::optional<std::string> store(const std::vector<Report>& reports, const ReportFolder& folder, const Run& run) {
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is one more reason why a write fails
    try {
        folder.store(reports, run);
        return std::nullopt;
    } catch (const UserError& error) {
        return printable(
            fmt::format("cudiag: cannot write the report to {}: {}; choose another folder with --dir or CUDIAG_DIR",
                        shortened(folder.path()), error.what()));
    }
}

void keep_unclaimed(std::vector<Finding>& findings, const Marks& marks) {
    std::erase_if(findings, [&](const Finding& finding) { return !marks.claim(identity_of(finding)); });
}

// One rank waits a moment for the others' files. Open MPI kills it a second after it has said stop.
void speak_for_those_who_waited(const Report& own, const ReportFolder& folder, const Run& run) {
    const Marks marks = folder.marks(run);
    if (is_summed_up_above()) return;
    if (!marks.claim("waited")) {
        sum_up_if_last(folder, run);
        return;
    }
    const auto deadline = std::chrono::steady_clock::now() + (run.is_under_mpi() ? 600ms : 2s);
    while (std::chrono::steady_clock::now() < deadline && !marks.have_all_ended()) std::this_thread::sleep_for(50ms);
    const bool is_explained = !own.processes.empty() && marks.has_failure_in(own.processes[0].job.id);
    if (is_explained && run.cohort) {
        sum_up_if_last(folder, run);
    } else {
        sum_up(folder, run);
    }
}

}  // namespace

std::string shortened(const fs::path& path) {
    const std::string relative = path.lexically_relative(working_folder());
    return relative.empty() || relative.starts_with("..") ? path.string() : relative;
}

bool is_keeping() { return !variable("CUDIAG_KEEP").empty() && variable("CUDIAG_KEEP") != "0"; }

bool lacks_ranks(const Report& report) {
    return std::ranges::any_of(report.jobs, [](const ListedJob& job) {
        return std::ranges::count(job.groups, RankGroup::Kind::missing, &RankGroup::kind) > 0;
    });
}

bool sum_up(const ReportFolder& folder, const Run& run) {
    Report report = folder.load();
    if (report.findings.empty()) return false;
    const Marks marks = folder.marks(run);
    folder.bring_up_to_date(report);
    if (!marks.claim("summed up")) return true;
    // A rank with a failure of its own shows that itself.
    std::erase_if(report.findings, std::not_fn(is_consequence));
    if (!report.findings.empty()) {
        show(report, pointer_to(folder));
        return true;
    }
    std::string text = "\n" + rows_of(report);
    for (const NodeComparison& nodes : report.nodes) {
        if (!nodes.summary.empty()) text += "cudiag: " + printable(nodes.summary) + "\n";
        for (const std::string& line : nodes.directives) text += printable(line) + "\n";
    }
    write_all(STDERR_FILENO,
              text + printable("the whole job: cudiag report " + shell_quoted(shortened(folder.path()))) + "\n");
    return true;
}

void sum_up_if_last(const ReportFolder& folder, const Run& run) {
    const Marks marks = folder.marks(run);
    if (!run.cohort || is_summed_up_above() || !folder.is_merged()) return;
    if (!marks.have_all_ended() || !marks.claim("last")) return;
    // A process under a bare preload cannot take back the marks of an earlier cohort with its name.
    if (run.cohort->is_unique || run.has_signed_on) {
        sum_up(folder, run);
    } else {
        folder.bring_up_to_date(folder.load());
    }
}

void point_to_waiting_ranks(const ReportFolder& folder, const Run& run) {
    if (!folder.marks(run).claim("interrupted")) return;
    say("the job was waiting in a collective; to see for which rank, run on this node: cudiag report " +
        shell_quoted(shortened(folder.path())));
}

bool announce_early(const Report& process_report, const ReportFolder& folder, const Run& run) {
    Report report{.findings = merge_reports({process_report}, site_advice()).findings};
    if (const auto problem = store({process_report}, folder, run)) {
        show(report, *problem);
        return true;
    }
    keep_unclaimed(report.findings, folder.marks(run));
    if (!report.findings.empty()) show(report, pointer_to(folder));
    return !report.findings.empty();
}

bool announce(const std::vector<Report>& process_reports, const ReportFolder& folder, const Run& run,
              const std::set<int>& shown) {
    Report report = merge_reports(process_reports, site_advice());
    if (report.findings.empty() && std::ranges::none_of(process_reports, has_news)) return false;
    const bool is_part = run.cohort || lacks_ranks(report);
    if (is_part) report.tables.clear();
    const bool had_findings = !report.findings.empty();
    std::erase_if(report.findings, [&](const Finding& finding) { return shown.contains(finding.origin.pid); });
    if (const auto problem = store(process_reports, folder, run)) {
        if (!had_findings || !report.findings.empty()) show(report, *problem);
        return true;
    }
    const Marks marks = folder.marks(run);
    marks.note_end();
    if (is_part && !report.findings.empty() && std::ranges::all_of(report.findings, is_consequence)) {
        speak_for_those_who_waited(report, folder, run);
        return true;
    }
    keep_unclaimed(report.findings, marks);
    if (!had_findings || !report.findings.empty()) {
        show(report, pointer_to(folder));
    } else if (!shown.empty()) {
        write_all(STDERR_FILENO, "\n" + rows_of(report));
        say("the diagnosis is above; " + pointer_to(folder));
    } else {
        int echo = 0;
        while (echo < most_echoes && !marks.claim("echo " + std::to_string(echo))) ++echo;
        if (echo < most_echoes) say("another process failed in the same way; " + pointer_to(folder));
    }
    sum_up_if_last(folder, run);
    return true;
}

}  // namespace cudiag

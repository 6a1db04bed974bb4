#include <set>

#include "analyzers/job/merge.hpp"
#include "cli/commands/show_report.hpp"
#include "cli/folder/local_records.hpp"
#include "cli/folder/own_report.hpp"
#include "cli/folder/rerun.hpp"
#include "sources/record/evidence.hpp"
#include "sources/record/files.hpp"
#include "sources/site/advice_file.hpp"
#include "support/system/self.hpp"
#include "support/system/terminal.hpp"

namespace cudiag {
namespace {

// A bug tracker may hand a report back under another name.
bool holds_json(const fs::path& file) {
    constexpr std::size_t start_size = 256;
    const std::string start = start_of_file(file, start_size);
    const std::size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
    return file.extension() == ".json" || (first != std::string::npos && start[first] == '{');
}

Report read_file_report(const fs::path& file) {
    if (holds_json(file)) return load_report(file);
    Symbolizer symbolizer;
    const Report report = report_of(evidence_from(read_record(file), symbolizer));
    return has_news(report) ? report : Report();
}

Report load_folder(const ReportFolder& folder) {
    if (std::optional<Report> rerun = report_of_rerun_into(folder)) return std::move(*rerun);
    Report report = folder.load();
    folder.bring_up_to_date(report);
    return report;
}

Report find_report(const fs::path& path) {
    if (is_file(path)) return read_file_report(path);
    const std::vector<Report> recovered = recover_killed_processes(path);
    if (!recovered.empty()) return merge_reports(recovered, site_advice());
    if (std::optional<Report> hang = report_on_hanging_processes(path)) return std::move(*hang);
    if (!path.empty()) return load_folder(ReportFolder(path));
    if (const auto latest = ReportFolder::latest()) {
        std::optional<Report> rerun = report_of_rerun_after(*latest);
        return rerun ? std::move(*rerun) : load_folder(*latest);
    }
    say("there is no report in ./cudiag-reports; a healthy run leaves none");
    return {};
}

Report compare_runs(const std::vector<std::string>& names) {
    std::vector<fs::path> runs;
    std::set<fs::path> seen;
    for (const fs::path path : names) {
        if (seen.insert(resolved(path)).second) runs.push_back(path);
        recover_killed_processes(path);
    }
    return gather(runs);
}

Words paths;

int report() {
    if (paths.size() > 1) return show_report(compare_runs(paths));
    return show_report(find_report(paths.empty() ? variable("CUDIAG_DIR") : paths[0]));
}

}  // namespace

Command report_subcommand() {
    return {
        .name = "report",
        .summary = "Show a run's or a job's report again, recover a killed run's, or compare runs.",
        .options = {format_option(),
                    check_option(),
                    {"DIR",
                     "A report folder, report.json or record (default: $CUDIAG_DIR, else the latest run); several are "
                     "compared",
                     &paths}},
        .examples = {"cudiag report", "cudiag report --format markdown cudiag-reports/20260301-141502-4242",
                     "cudiag report cudiag-reports/*"},
        .run = report,
    };
}

}  // namespace cudiag

#include "cli/commands/show_report.hpp"

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/job/merge.hpp"
#include "cli/folder/own_report.hpp"
#include "report/dates/dates.hpp"
#include "report/json/json.hpp"
#include "report/render/render.hpp"
#include "sources/site/advice_file.hpp"
#include "support/system/files.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

std::string format;
bool is_checking = false;

// One line of words, whatever a stored report holds.
std::string render_action(const Report& report) {
    static const Pattern plain(R"([\w.-]+)");
    std::string line(action_names.at(static_cast<std::size_t>(report.action)));
    for (const std::string& host : report.exclude) {
        if (plain.is_all_of(host)) line += " " + host;
    }
    return line + "\n";
}

std::string render(const Report& report) {
    if (format == "action") return render_action(report);
    if (format == "json") return to_json(report);
    if (format == "markdown") return render_markdown(report, own_prose());
    if (format == "html") return render_html(report, own_prose());
    const std::string runs = name_of_runs(report);
    return render_text(report, colour_of(STDOUT_FILENO)) + (runs.empty() ? "" : "\nthis report is on " + runs + "\n");
}

}  // namespace

Option format_option() {
    return {"--format",
            "Default: text. markdown and html hide home folders, user and host names; action is one line for a script",
            &format,
            {"text", "markdown", "html", "json", "action"}};
}

Option check_option() { return {"--check", "Exit with 1 if there is a finding", &is_checking}; }

int show_report(Report report) {
    add_site_advice(report, site_advice());
    decide_action(report);
    if (!write_all(STDOUT_FILENO, render(report))) throw UserError("cannot write the report: " + error_text());
    return is_checking && !report.findings.empty() ? 1 : 0;
}

int show_diagnosis(Report report) { return show_report(finished(std::move(report))); }

}  // namespace cudiag

#include "report/render/history.hpp"

#include <re2/re2.h>

#include <chrono>

#include "analyzers/history/ledger.hpp"
#include "cli/commands/command.hpp"
#include "cli/folder/past_jobs.hpp"
#include "cli/folder/spool.hpp"
#include "report/json/json.hpp"
#include "support/system/self.hpp"

namespace cudiag {
namespace {

struct HistoryOptions {
    std::string format, since, until;
    Words folders;
};

std::int64_t moment_of(const std::string& option, const std::string& text) {
    using namespace std::chrono;
    static const RE2 date(R"((\d{4})-(\d\d)-(\d\d))"), ago(R"((\d{1,6})([hd]))");
    int count = 0;
    unsigned in_year = 0, in_month = 0;
    if (std::string unit; RE2::FullMatch(text, ago, &count, &unit))
        return epoch_ms() - milliseconds(hours(unit == "d" ? 24 * count : count)).count();
    if (RE2::FullMatch(text, date, &count, &in_year, &in_month)) {
        const year_month_day day_meant{year(count), month(in_year), day(in_month)};
        if (day_meant.ok()) return milliseconds(sys_days(day_meant).time_since_epoch()).count();
    }
    throw UserError(option + " takes a date such as 2026-03-01, or a time ago such as 7d or 12h, not " + text);
}

std::string render(const History& history, const std::string& format) {
    if (format == "json") return to_json(history);
    return format == "prometheus" ? render_prometheus(history) : render_text(history, colour_of(STDOUT_FILENO));
}

int show_history(HistoryOptions options) {
    if (options.folders.empty() && !site_spool().empty()) options.folders = {site_spool()};
    if (options.folders.empty()) throw UserError("no folder was given; try: cudiag history cudiag-reports");
    const std::int64_t since = options.since.empty() ? INT64_MIN : moment_of("--since", options.since);
    const std::int64_t until = options.until.empty() ? INT64_MAX : moment_of("--until", options.until);
    Ledger ledger;
    PastJobs jobs([&](const Stay& stay) {
        if (stay.started_ms >= since && stay.started_ms < until) ledger.add(stay);
    });
    for (const std::string& folder : options.folders) jobs.search(real_path(folder));
    History history = ledger.sum_up();
    history.notes = jobs.notes();
    if (!write_all(STDOUT_FILENO, render(history, options.format)))
        throw UserError("cannot write the history: " + error_text());
    return 0;
}

HistoryOptions history_options;

}  // namespace

Command history_subcommand() {
    return {
        .name = "history",
        .summary = "Count past jobs and failures by node, GPU and cause, and name the nodes that keep failing.",
        .options = {{"--format", "Default: text", &history_options.format, {"text", "json", "prometheus"}},
                    {"--since", "Only jobs that began from this day in UTC (2026-03-01), or this long ago (7d, 12h)",
                     &history_options.since},
                    {"--until", "Only jobs that began before then", &history_options.until},
                    {"DIR", "A folder with reports anywhere below it (default: the site's spool)",
                     &history_options.folders}},
        .examples = {"cudiag history --since 30d /var/spool/cudiag", "cudiag history --format json cudiag-reports"},
        .run = [] { return show_history(history_options); },
    };
}

}  // namespace cudiag

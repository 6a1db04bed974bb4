#include "analyzers/diagnosis/with_dumps.hpp"

#include <algorithm>
#include <utility>

#include "analyzers/diagnosis/diagnose.hpp"
#include "analyzers/job/flight.hpp"
#include "names/symbols.hpp"

namespace cudiag {
namespace {

// The ranks of a job often fault at one place.
void add_or_count(Report& report, Finding finding) {
    const auto place = [](const Finding& one) {
        return std::pair(one.summary, place_of(one.origin.device_code.value_or(DeviceCode())));
    };
    const auto same = std::ranges::find(report.findings, place(finding), place);
    if (same == report.findings.end()) {
        report.findings.push_back(std::move(finding));
    } else {
        ++same->process_count;
    }
}

void add_what_is_new(Report& all, Report logs) {
    std::erase_if(logs.findings, [&](const Finding& one) {
        const bool is_guess = one.confidence != Confidence::certain && !all.findings.empty();
        return is_guess || std::ranges::count(all.findings, one.cause, &Finding::cause) != 0;
    });
    std::ranges::move(logs.findings, std::back_inserter(all.findings));
    all.notes = std::move(logs.notes);
}

}  // namespace

Report diagnose_with_dumps(std::span<const Evidence> dumps, Evidence rest) {
    Report all{.notes = rest.gaps};
    for (const Evidence& dump : dumps) {
        Report report = diagnose(dump);
        for (Finding& finding : report.findings) add_or_count(all, std::move(finding));
        std::ranges::move(report.tables, std::back_inserter(all.tables));
        if (all.verdict.empty()) all.verdict = report.verdict;
    }
    const std::vector<Member> ranks = std::exchange(rest.flight_records, {});
    if (rest.output) add_what_is_new(all, diagnose(rest));
    if (!ranks.empty()) add_flight_records(all, ranks);
    return all;
}

}  // namespace cudiag

#include "analyzers/job/attempts.hpp"

#include <algorithm>

#include "analyzers/common/draft.hpp"
#include "names/symbols.hpp"

namespace cudiag {
namespace {

std::int64_t attempt_of(const Finding& finding) { return finding.fact<std::int64_t>("attempt").value_or(0); }

bool ran_to_the_end(const JobView& job) {
    return !job.joint &&
           std::ranges::all_of(job.members, [](const Member* one) { return one->succeeded() && one->cause.empty(); });
}

}  // namespace

void place_among_attempts(Finding& finding, const JobKey& key, const Jobs& jobs) {
    const int last = last_attempt_of(key, jobs);
    if (last == 0) return;
    finding.facts["attempt"] = std::int64_t{key.attempt};
    finding.evidence.push_back(sentence(key.attempt == last ? "job.last_attempt" : "job.earlier_attempt",
                                        {{"attempt", std::to_string(key.attempt)}}));
    if (ran_to_the_end(jobs.at({key.run, key.id, last}))) finding.facts["recovered_in"] = std::int64_t{last};
}

void order_by_attempt(Report& report) {
    std::ranges::stable_sort(report.findings, std::ranges::greater(), attempt_of);
    const auto recovered = std::ranges::stable_partition(
        report.findings, [](const Finding& one) { return !one.facts.contains("recovered_in"); });
    report.recovered_from.assign(recovered.begin(), recovered.end());
    report.findings.erase(recovered.begin(), recovered.end());
    for (const Finding& finding : report.recovered_from) {
        report.verdict =
            sentence("job.recovered", {{"attempt", std::to_string(*finding.fact<std::int64_t>("recovered_in"))}});
        report.notes.push_back(sentence("job.recovered_from", {{"attempt", std::to_string(attempt_of(finding))},
                                                               {"cause", finding.cause},
                                                               {"host", finding.origin.host},
                                                               {"place", place_of(finding.origin.site)},
                                                               {"summary", finding.summary}}));
    }
    if (!report.findings.empty()) report.verdict.clear();
}

}  // namespace cudiag

#include "analyzers/job/flight.hpp"

#include <algorithm>

#include "analyzers/common/draft.hpp"
#include "analyzers/job/outcomes.hpp"
#include "support/text/text.hpp"

namespace cudiag {

void add_flight_records(Report& report, const std::vector<Member>& ranks) {
    JobView job;
    for (const Member& rank : ranks) job.members.push_back(&rank);
    job.joint = analyze_job(job.members);
    const std::string records = counted(std::ssize(ranks), "flight record");
    if (!job.joint) {
        const std::string words = sentence("job.no_wait_in_flight", {{"records", records}});
        if (report.findings.empty() && report.verdict.empty()) {
            report.verdict = words;
        } else {
            report.notes.push_back(words);
        }
        return;
    }
    Finding finding = job.joint->finding;
    finding.evidence.push_back(sentence("job.from_flight", {{"records", records}}));
    // The records know more of the wait than the log does, but a fault in the log is why there was one.
    std::erase_if(report.findings, is_consequence);
    const auto is_doubtful = [](const Finding& one) { return one.confidence == Confidence::possible; };
    report.findings.insert(std::ranges::find_if(report.findings, is_doubtful), std::move(finding));
    report.verdict.clear();
    add_rank_groups(report, {{JobKey{}, job}});
}

}  // namespace cudiag

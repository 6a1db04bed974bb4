#include "analyzers/diagnosis/diagnose.hpp"

#include <algorithm>
#include <span>

#include "analyzers/checkup/checkup.hpp"
#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/dump/dump.hpp"
#include "analyzers/frameworks/rewording.hpp"
#include "analyzers/job/flight.hpp"
#include "analyzers/log/analyze.hpp"
#include "analyzers/log/outcome.hpp"
#include "analyzers/process/findings.hpp"
#include "analyzers/process/overview.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// A program that cudiag ran has one finding, like any other, and says what that rests on.
void keep_likeliest(std::vector<Finding>& findings) {
    std::vector<std::string> others;
    for (const Finding& other : std::span(findings).subspan(1)) others.push_back(other.cause);
    findings.resize(1);
    std::vector<std::string>& evidence = findings.front().evidence;
    if (!others.empty()) evidence.push_back(sentence("log.also_possible", {{"causes", join(others)}}));
    evidence.push_back(sentence("log.text_only"));
}

Report report_on_text(const Evidence& evidence) {
    Report report{.findings = analyze_output(evidence), .notes = evidence.gaps};
    if (!evidence.output->is_given_log) {
        if (!report.findings.empty()) keep_likeliest(report.findings);
        return report;
    }
    if (evidence.output->messages_were_dropped) report.notes.insert(report.notes.begin(), sentence("log.dropped"));
    describe_outcome(report, *evidence.output);
    return report;
}

}  // namespace

std::string unread_text_notice(const Output& output) {
    return sentence("log.unread", {{"size", byte_size(output.unread_bytes)}});
}

Report diagnose(const Evidence& evidence) {
    if (evidence.checkup) return report_on_checkup(evidence);
    if (evidence.dump && !evidence.fault) return report_on_running_kernels(*evidence.dump);
    Report report = evidence.process.pid == 0 && evidence.output ? report_on_text(evidence)
                                                                 : make_report(evidence, analyze_process(evidence));
    for (Finding& finding : report.findings) reword_fixes(finding, evidence);
    if (evidence.output && evidence.output->unread_bytes != 0 && !report.findings.empty())
        report.findings.front().evidence.push_back(unread_text_notice(*evidence.output));
    if (!evidence.flight_records.empty()) add_flight_records(report, evidence.flight_records);
    return report;
}

const std::string& own_prose() {
    static const std::string prose = [] {
        std::string all;
        for (const auto& [key, words] : catalogue().shared_sentences) all += words + "\n";
        for (const auto& [id, cause] : catalogue().causes) {
            for (const auto& [key, words] : cause.sentences) all += words + "\n";
        }
        return all + sentences_of_frameworks();
    }();
    return prose;
}

}  // namespace cudiag

#include "analyzers/process/findings.hpp"

#include <algorithm>
#include <utility>

#include "analyzers/architectures/build.hpp"
#include "analyzers/calls/calls.hpp"
#include "analyzers/collectives/collectives.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/common/status_only.hpp"
#include "analyzers/data/assertions.hpp"
#include "analyzers/data/when.hpp"
#include "analyzers/device/device.hpp"
#include "analyzers/driver/driver.hpp"
#include "analyzers/hardware/hardware.hpp"
#include "analyzers/kernel/faults.hpp"
#include "analyzers/libraries/libraries.hpp"
#include "analyzers/log/analyze.hpp"
#include "analyzers/memory/memory.hpp"
#include "analyzers/process/relevance.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// One binary without code for the GPU is one problem, however many of its kernels were launched.
void add_once(std::vector<Finding>& findings, Finding finding) {
    const auto is_same = [&](const Finding& known) {
        return known.cause == finding.cause && known.fact<std::string>("binary") == finding.fact<std::string>("binary");
    };
    if (std::ranges::none_of(findings, is_same)) findings.push_back(std::move(finding));
}

void say_that_it_never_ran(Finding& finding, const FailedCall& call, const Process& process) {
    Draft words(finding.cause, finding.confidence, call);
    const bool went_unnoticed = process.ending == record::Ending::exited && process.ending_code == 0;
    words.set("times",
              call.count > 1 ? " (" + counted(static_cast<std::int64_t>(call.count), "launch", "launches") + ")" : "");
    finding.evidence.push_back(words.sentence(went_unnoticed ? "never_ran_unnoticed" : "never_ran"));
    if (went_unnoticed && process.python_version.empty()) finding.fixes.push_back(words.sentence("check_launches"));
    finding.facts["never_ran"] = true;
}

void add_cause_of_exit(std::vector<Finding>& findings, const Evidence& evidence) {
    std::optional<Finding> chosen;
    for (const FailedCall* call : possible_causes_of_exit(evidence)) {
        Finding finding = analyze_call(evidence, *call);
        const bool is_explained = finding.cause != "unknown";
        if (!chosen || is_explained) chosen = std::move(finding);
        if (is_explained) break;
    }
    // A library often prints why it refused a call, and its status does not say.
    if (chosen && chosen->cause == "unknown" && evidence.output) {
        const std::vector<Finding> read = analyze_output(evidence);
        if (!read.empty() && read.front().confidence != Confidence::possible) {
            const Finding recorded = std::exchange(*chosen, read.front());
            chosen->origin = recorded.origin;
            chosen->consequences = recorded.consequences;
        }
    }
    if (chosen) add_once(findings, std::move(*chosen));
}

}  // namespace

Finding analyze_call(const Evidence& evidence, const FailedCall& call) {
    for (const auto analyze :
         {analyze_cluster, analyze_hardware, analyze_driver, analyze_libraries, analyze_device, analyze_build,
          analyze_memory, analyze_capture, analyze_launch, analyze_arguments, analyze_blas}) {
        if (auto finding = analyze(evidence, call)) return std::move(*finding);
    }
    return analyze_status(call);
}

std::vector<Finding> analyze_process(const Evidence& evidence) {
    std::vector<Finding> findings;
    if (evidence.fault) {
        const bool is_assertion = evidence.fault->status.code == status::device_assert;
        findings.push_back(
            weigh_hardware(evidence, is_assertion ? analyze_assertion(evidence) : analyze_kernel_fault(evidence)));
    }
    for (const FailedCall& call : evidence.failures) {
        if (!never_ran(call)) continue;
        Finding finding = analyze_call(evidence, call);
        say_that_it_never_ran(finding, call, evidence.process);
        add_once(findings, std::move(finding));
    }
    if (!evidence.fault) add_cause_of_exit(findings, evidence);
    for (Finding& finding : findings) {
        add_batch(finding, evidence);
        const std::optional<Frame>& user = finding.origin.site.user;
        if (user && user->file.empty()) finding.fixes.push_back(sentence("compile_with_lines"));
    }
    return findings;
}

}  // namespace cudiag

#include "analyzers/process/findings.hpp"

#include <algorithm>
#include <utility>

#include "analyzers/architectures/build.hpp"
#include "analyzers/blame/calls.hpp"
#include "analyzers/calls/calls.hpp"
#include "analyzers/collectives/collectives.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/common/status_only.hpp"
#include "analyzers/data/assertions.hpp"
#include "analyzers/data/when.hpp"
#include "analyzers/device/device.hpp"
#include "analyzers/driver/driver.hpp"
#include "analyzers/dump/dump.hpp"
#include "analyzers/hardware/hardware.hpp"
#include "analyzers/kernel/faults.hpp"
#include "analyzers/kernel/hang.hpp"
#include "analyzers/kernel/host_crash.hpp"
#include "analyzers/libraries/libraries.hpp"
#include "analyzers/log/analyze.hpp"
#include "analyzers/memory/memory.hpp"
#include "analyzers/process/null_pointers.hpp"
#include "names/symbols.hpp"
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

std::string name_of_work(const FailedCall& call) {
    if (call.is_launch) return call.kernel.name.empty() ? "a kernel" : "`" + call.kernel.name + "`";
    if (!is_copy(call.function)) return call.function;
    return sentence(contains(call.function, "Memset") ? "blame.fill" : "blame.copy");
}

void say_that_it_never_ran(Finding& finding, const BlamedCall& blamed, const Process& process) {
    const FailedCall& call = *blamed.call;
    finding.facts["never_ran"] = true;
    const bool is_the_end = blamed.verdict == Verdict::cause || !call.sequel.work_followed;
    const bool went_unnoticed = record::exited_with_0(process);
    if (!call.is_launch && is_the_end && !went_unnoticed) return;  // the refusal says it all
    const auto count = static_cast<std::int64_t>(call.count);
    const std::string times = call.is_launch ? counted(count, "launch", "launches") : counted(count, "call");
    const Values values{
        {"work", name_of_work(call)}, {"times", count > 1 ? " (" + times + ")" : ""}, {"call", call.function}};
    finding.evidence.push_back(sentence(went_unnoticed ? "blame.never_ran_unnoticed" : "blame.never_ran", values));
    if ((went_unnoticed || !is_the_end) && !call.sequel.check && process.python_version.empty())
        finding.fixes.push_back(sentence(call.is_launch ? "blame.check_launches" : "blame.check_status", values));
}

void say_how_it_surfaced(Finding& finding, const FailedCall& call) {
    const Site& check = *call.sequel.check;
    finding.evidence.push_back(sentence("blame.returned_late", {{"check", place_of(check)}}));
    finding.consequences.push_back({"cudaGetLastError", call.status, check.user, "", sentence("blame.check_repeats")});
}

Finding blame_allocation(const Evidence& evidence, const NullUse& use, const Finding& effect) {
    Finding finding = analyze_call(evidence, *use.allocation);
    add_null_use(finding, use, effect);
    return finding;
}

Finding analyze_fault(const Evidence& evidence) {
    const Fault& fault = *evidence.fault;
    const bool is_assertion = fault.status.code == status::device_assert;
    Finding finding =
        weigh_hardware(evidence, is_assertion ? analyze_assertion(evidence) : analyze_kernel_fault(evidence));
    // A freed or foreign pointer is a better explanation than a null one, which a kernel may expect.
    if (const auto use = finding.cause == "illegal-address" ? null_use_behind_fault(evidence) : std::nullopt)
        finding = blame_allocation(evidence, *use, finding);
    add_device_code(finding, evidence);
    if (evidence.process.lives_on)
        finding.evidence.push_back(sentence(fault.work_followed ? "blame.lives_on_elsewhere" : "blame.lives_on"));
    return finding;
}

Finding analyze_blamed(const Evidence& evidence, const BlamedCall& blamed) {
    const FailedCall& call = *blamed.call;
    Finding finding = analyze_call(evidence, call);
    if (const auto use = null_use_in(evidence, call)) return blame_allocation(evidence, *use, finding);
    if (never_ran(call)) say_that_it_never_ran(finding, blamed, evidence.process);
    if (call.sequel.was_returned_late && call.sequel.check) say_how_it_surfaced(finding, call);
    if (blamed.verdict == Verdict::possible) {
        finding.confidence = Confidence::possible;
        finding.evidence.push_back(sentence("blame.cleared"));
    }
    return finding;
}

// A program ends once, so this is one finding: the likeliest that can be explained.
std::optional<Finding> cause_of_end(const Evidence& evidence, const std::vector<BlamedCall>& candidates) {
    std::optional<Finding> chosen;
    for (const BlamedCall& blamed : candidates) {
        Finding finding = analyze_blamed(evidence, blamed);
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
    return chosen;
}

std::vector<BlamedCall> those_with(std::vector<BlamedCall> blamed, bool (*is_wanted)(const BlamedCall&)) {
    std::erase_if(blamed, std::not_fn(is_wanted));
    return blamed;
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
    if (evidence.fault) findings.push_back(analyze_fault(evidence));
    if (evidence.hang && !evidence.hang->has_unknown_end) findings.push_back(analyze_hang(evidence));
    if (evidence.host_crash) findings.push_back(analyze_host_crash(evidence));
    const bool is_end_explained = evidence.host_crash || (evidence.hang && !evidence.hang->has_unknown_end);
    const std::vector<BlamedCall> blamed = blamed_calls(evidence);
    const auto proved = those_with(blamed, [](const BlamedCall& one) { return one.verdict == Verdict::cause; });
    if (auto finding = cause_of_end(evidence, proved)) add_once(findings, std::move(*finding));
    for (const BlamedCall& one : blamed) {
        if (never_ran(*one.call)) add_once(findings, analyze_blamed(evidence, one));
    }
    const auto last = those_with(blamed, [](const BlamedCall& one) { return one.verdict > Verdict::never_done; });
    if (auto finding = proved.empty() && !is_end_explained ? cause_of_end(evidence, last) : std::nullopt)
        add_once(findings, std::move(*finding));
    for (Finding& finding : findings) {
        add_batch(finding, evidence);
        const std::optional<Frame>& user = finding.origin.site.user;
        if (!user || !user->file.empty()) continue;
        const bool is_stripped = user->function.empty() && !user->offset.empty();
        finding.fixes.push_back(
            sentence(is_stripped ? "look_up_offsets" : "compile_with_lines", {{"offset", user->offset}}));
    }
    return findings;
}

}  // namespace cudiag

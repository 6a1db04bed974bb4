#include "analyzers/job/action.hpp"

#include <algorithm>
#include <set>

#include "analyzers/common/catalogue.hpp"

namespace cudiag {
namespace {

bool has_gpus_of_its_own(const Host& host) { return host.pci_gpus.value_or(0) > std::ssize(host.passed_through); }

// A container, a driver on the user's own path and a job that asked for no GPU say nothing of the node.
bool shows_broken_driver(const Finding& finding, const Evidence& evidence) {
    const std::optional<Host>& host = evidence.machine.host;
    if (!host || finding.facts.contains("other_driver") || finding.fact<bool>("job_has_gpu") == false) return false;
    if (!host->container.empty() && !(evidence.checkup && evidence.checkup->is_for_whole_node)) return false;
    return finding.cause != "driver-missing" || has_gpus_of_its_own(*host);
}

bool is_node_at_fault(const Finding& finding) {
    if (finding.fact<bool>("node_at_fault") == true) return true;
    return finding.cause == "hardware-fault" && finding.confidence != Confidence::possible &&
           finding.fact<bool>("needs_reset") != false;
}

Action action_without_node(const Finding& finding) {
    if (const auto would_repeat = finding.fact<bool>("would_repeat"))
        return *would_repeat ? Action::stop : Action::retry;
    const Action usual = cause_or_unknown(finding.cause).action;
    if (usual != Action::exclude_node) return usual;
    const bool is_users_setting = finding.cause == "driver-missing" || finding.facts.contains("other_driver");
    return is_users_setting ? Action::stop : Action::retry;
}

}  // namespace

void judge_node(Finding& finding, const Evidence& evidence) {
    if (cause_or_unknown(finding.cause).action != Action::exclude_node) return;
    const bool is_at_fault = finding.cause == "hardware-fault"
                                 ? evidence.checkup && finding.fact<bool>("needs_reset") != false
                                 : shows_broken_driver(finding, evidence);
    if (is_at_fault) finding.facts["node_at_fault"] = true;
}

void decide_action(Report& report) {
    const std::vector<Finding>& findings = report.findings;
    std::set<std::string> hosts;
    for (const Finding& finding : findings) {
        if (!is_node_at_fault(finding)) continue;
        const auto all = finding.fact<std::vector<std::string>>("hosts").value_or(std::vector{finding.origin.host});
        hosts.insert(all.begin(), all.end());
    }
    const auto may_pass = [](const Finding& finding) { return action_without_node(finding) == Action::retry; };
    if (findings.empty()) {
        report.action = Action::none;
    } else if (!hosts.empty()) {
        report.action = Action::exclude_node;
    } else if (findings.front().confidence == Confidence::possible && std::ranges::any_of(findings, may_pass)) {
        report.action = Action::retry;
    } else {
        report.action = action_without_node(findings.front());
    }
    hosts.erase("");
    report.exclude.assign(hosts.begin(), hosts.end());
}

}  // namespace cudiag

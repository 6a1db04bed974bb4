#include "analyzers/hardware/hardware.hpp"

#include <algorithm>
#include <utility>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/hardware/symptoms.hpp"
#include "names/statuses.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int memory_error = 214, link_error = 220;
constexpr std::size_t most_lines_shown = 3;

std::string meaning_of_xid(const Xid& xid) {
    if (xid.is_of_switch) return sentence("hardware.switch_error");
    return xid_kind(xid.code) != nullptr ? xid_kind(xid.code)->meaning : "";
}

std::string time_ago(std::int64_t seconds) {
    constexpr std::int64_t minute = 60, hour = 60 * minute, day = 24 * hour;
    if (seconds < 2 * minute) return counted(seconds, "second");
    if (seconds < 2 * hour) return counted(seconds / minute, "minute");
    return seconds < 2 * day ? counted(seconds / hour, "hour") : counted(seconds / day, "day");
}

// The first of each code: later ones are mostly its echoes.
void quote_xids(Finding& finding, const std::vector<Xid>& xids) {
    std::vector<int> shown;
    for (const Xid& xid : xids) {
        if (shown.size() == most_lines_shown || std::ranges::find(shown, xid.code) != shown.end()) continue;
        shown.push_back(xid.code);
        const std::string meaning = meaning_of_xid(xid);
        Draft words("hardware-fault", finding.confidence);
        words.set("code", xid.code).set("line", xid.line).set("ago", time_ago(xid.seconds_ago));
        words.set("meaning", meaning.empty() ? "" : " (" + meaning + ")");
        finding.evidence.push_back(words.sentence("xid"));
    }
    if (!xids.empty()) finding.facts["xid"] = std::int64_t{xids.front().code};
}

void describe_ailment(Draft& draft, const Gpu& gpu) {
    constexpr std::array actions{"", "hardware.reset", "hardware.reboot", "hardware.drain_peers",
                                 "hardware.drain_and_reset"};
    if (const Recovery recovery = gpu.recovery.value_or(Recovery::none); recovery != Recovery::none)
        draft.set("recovery", sentence(actions.at(static_cast<std::size_t>(recovery)))).evidence("asks_for");
    if (gpu.awaits_remapping) draft.evidence("awaits_remapping");
    if (gpu.has_failed_remapping) draft.evidence("failed_remapping");
    if (draft.finding().summary.empty()) draft.summary("summary_ailing");
}

bool needs_reboot(const Symptoms& symptoms) {
    return (symptoms.ailing != nullptr && symptoms.ailing->recovery == Recovery::reboot) ||
           std::ranges::any_of(symptoms.xids,
                               [](const Xid& xid) { return xid.is_of_switch || contains(xid.line, "Reboot"); });
}

void add_remedy(Draft& draft, const Evidence& evidence, const Symptoms& symptoms, const Gpu* gpu) {
    const std::string name = gpu != nullptr ? gpu->uuid : "";
    std::string key = draft.finding().facts.contains("bus") ? "fix_bus" : "fix";
    if (!name.empty()) key = symptoms.need_reset() ? "fix_reset_gpu" : "fix_gpu";
    if (needs_reboot(symptoms)) key = "fix_reboot";
    if (symptoms.ailing != nullptr && symptoms.ailing->has_failed_remapping) key = "fix_replace";
    if (symptoms.prove_failure() && !symptoms.need_reset()) {
        key = "fix_restart";
        draft.fact("needs_reset", false);
    }
    draft.set("uuid", name).set("host", evidence.process.host.empty() ? "this machine" : evidence.process.host);
    std::vector<std::string>& fixes = draft.finding().fixes;
    fixes.insert(fixes.begin(), draft.sentence(key));
}

Finding describe_symptoms(Draft& draft, const Evidence& evidence, const Symptoms& symptoms) {
    const Machine& machine = evidence.machine;
    const Gpu* gpu = symptoms.ailing != nullptr ? symptoms.ailing : symptoms.with_errors;
    if (symptoms.lost != nullptr) gpu = symptoms.lost;
    if (!symptoms.xids.empty()) {
        const Xid& first = symptoms.xids.front();
        draft.fact("bus", first.bus).set("meaning", meaning_of_xid(first));
        draft.summary(first.is_of_switch ? "summary_switch" : "summary_xid");
        quote_xids(draft.finding(), symptoms.xids);
    } else if (!machine.xids && evidence.process.pid != 0) {
        draft.fix("fix_read_log");
    }
    if (gpu != nullptr) draft.fact("physical_gpu", gpu - machine.installed->data());
    if (symptoms.lost != nullptr) {
        draft.evidence("lost");
        if (symptoms.xids.empty()) draft.summary("summary_lost");
    } else if (symptoms.ailing != nullptr) {
        describe_ailment(draft, *gpu);
    } else if (gpu != nullptr) {
        draft.fact("uncorrected_errors", gpu->uncorrected_errors).evidence("errors");
        if (draft.finding().summary.empty()) draft.summary("summary_errors");
    }
    if (draft.finding().summary.empty()) draft.fact("bus", symptoms.silent_bus).summary("summary_silent");
    add_remedy(draft, evidence, symptoms, gpu);
    return draft.finding();
}

}  // namespace

std::string fix_after_xid(XidNeed need) {
    return Draft("hardware-fault", Confidence::likely).sentence(need == XidNeed::restart ? "fix_restart" : "fix_reset");
}

Finding weigh_hardware(const Evidence& evidence, Finding finding) {
    const Fault& fault = *evidence.fault;
    const int surfaced_on = fault.consequences.empty() ? -1 : fault.consequences.front().device;
    const Symptoms symptoms = symptoms_of(evidence, finding.origin.device >= 0 ? finding.origin.device : surfaced_on);
    const bool status_says_so = fault.status.code == memory_error || fault.status.code == link_error;
    // An assertion is the kernel's own word, whatever else happened.
    if (!status_says_so && (!symptoms.prove_failure() || fault.status.code == status::device_assert)) {
        std::vector<Xid> own = evidence.machine.xids.value_or(std::vector<Xid>());
        std::erase_if(own, [&](const Xid& xid) { return xid.pid != evidence.process.pid; });
        quote_xids(finding, own);
        return finding;
    }
    Draft draft("hardware-fault", status_says_so ? Confidence::certain : Confidence::likely);
    draft.finding().origin = std::move(finding.origin);
    draft.finding().consequences = std::move(finding.consequences);
    draft.finding().suspects = std::move(finding.suspects);
    draft.set("status", describe(fault.status)).summary("summary_status").evidence("context_fault");
    Finding weighed = describe_symptoms(draft, evidence, symptoms);
    weighed.evidence.push_back(draft.sentence(status_says_so ? "not_the_code" : "maybe_not_the_code"));
    return weighed;
}

std::optional<Finding> analyze_hardware(const Evidence& evidence, const FailedCall& call) {
    const bool status_says_so = returned(call, memory_error) || returned(call, link_error);
    const bool may_be_hardware = returned(call, status::unknown) || returned(call, status::unavailable) ||
                                 (returned(call, status::no_device) && !evidence.visible_devices.at_init) ||
                                 (returned(call, status::not_initialised) && !evidence.process.forked_after_init);
    const Symptoms symptoms = symptoms_of(evidence, call.device);
    // An old line of the log is weaker than a module that is missing now.
    const bool lacks_module = evidence.machine.host && evidence.machine.host->has_uvm_module == false;
    const bool is_shown = symptoms.lost != nullptr || (symptoms.need_reset() && !lacks_module);
    if (!status_says_so && !(may_be_hardware && is_shown)) return std::nullopt;
    Draft draft("hardware-fault", status_says_so ? Confidence::certain : Confidence::likely, call);
    return describe_symptoms(draft.summary("summary_status"), evidence, symptoms);
}

std::optional<Finding> check_hardware(const Evidence& evidence) {
    Symptoms symptoms = symptoms_of(evidence, -1);
    if (!symptoms.need_reset()) {
        // Such errors ended with the programs that they touched, though the counter keeps them.
        const Gpu* gpu = symptoms.with_errors;
        if (gpu != nullptr &&
            (gpu->recovery == Recovery::none || std::ranges::count(symptoms.xids, gpu->bus, &Xid::bus) != 0))
            symptoms.with_errors = nullptr;
        symptoms.xids.clear();
    }
    if (!symptoms.prove_failure() && symptoms.with_errors == nullptr) return std::nullopt;
    // A reset may have cured what the log remembers.
    const bool is_present = symptoms.is_present() || symptoms.with_errors != nullptr;
    Draft draft("hardware-fault", is_present ? Confidence::likely : Confidence::possible);
    return describe_symptoms(draft, evidence, symptoms);
}

}  // namespace cudiag

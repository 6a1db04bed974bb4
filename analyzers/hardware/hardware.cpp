#include "analyzers/hardware/hardware.hpp"

#include <algorithm>
#include <utility>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/common/gpus.hpp"
#include "names/statuses.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int memory_error = 214, link_error = 220;
constexpr std::size_t most_lines_shown = 3;

XidNeed need_after(const Xid& xid) { return need_after_xid(xid.code, xid.line); }

// What is measured against the GPUs that a process may have used.
struct Symptoms {
    std::vector<Xid> xids;
    const Gpu* lost = nullptr;
    const Gpu* with_errors = nullptr;

    bool prove_failure() const { return lost != nullptr || !xids.empty(); }
    bool need_reset() const {
        return lost != nullptr ||
               std::ranges::any_of(xids, [](const Xid& xid) { return need_after(xid) == XidNeed::reset; });
    }
};

// A lost GPU has no UUID and no address any more, and stops CUDA from starting at all.
Symptoms symptoms_of(const Evidence& evidence, int device) {
    const Machine& machine = evidence.machine;
    std::vector<const Gpu*> used;
    bool all_are_known = machine.visible.has_value();
    for (std::size_t ordinal = 0; machine.visible && ordinal < machine.visible->size(); ++ordinal) {
        if (device >= 0 && std::cmp_not_equal(ordinal, device)) continue;
        const Gpu* gpu = installed_gpu(machine, ordinal);
        if (gpu != nullptr) used.push_back(gpu);
        all_are_known = all_are_known && gpu != nullptr && !gpu->bus.empty();
    }
    for (std::size_t index = 0; !all_are_known && machine.installed && index < machine.installed->size(); ++index) {
        const Gpu& gpu = (*machine.installed)[index];
        if (gpu.is_lost) used.push_back(&gpu);
    }
    Symptoms symptoms;
    for (const Gpu* gpu : used) {
        if (gpu->is_lost) symptoms.lost = gpu;
        if (gpu->uncorrected_errors != 0) symptoms.with_errors = gpu;
    }
    for (const Xid& xid : machine.xids.value_or(std::vector<Xid>())) {
        const bool is_here = !all_are_known || std::ranges::find(used, xid.bus, &Gpu::bus) != used.end();
        if (is_here && need_after(xid) != XidNeed::nothing) symptoms.xids.push_back(xid);
    }
    return symptoms;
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
        const XidKind* kind = xid_kind(xid.code);
        Draft words("hardware-fault", finding.confidence);
        words.set("code", xid.code).set("line", xid.line).set("ago", time_ago(xid.seconds_ago));
        words.set("meaning", kind != nullptr ? " (" + kind->meaning + ")" : "");
        finding.evidence.push_back(words.sentence("xid"));
    }
    if (!xids.empty()) finding.facts["xid"] = std::int64_t{xids.front().code};
}

Finding describe_symptoms(Draft& draft, const Evidence& evidence, const Symptoms& symptoms) {
    const Machine& machine = evidence.machine;
    const Gpu* gpu = symptoms.lost != nullptr ? symptoms.lost : symptoms.with_errors;
    if (!symptoms.xids.empty()) {
        const Xid& first = symptoms.xids.front();
        draft.fact("bus", first.bus).set("meaning", catalogue().xids.at(first.code).meaning).summary("summary_xid");
        quote_xids(draft.finding(), symptoms.xids);
    } else if (!machine.xids && evidence.process.pid != 0) {
        draft.fix("fix_read_log");
    }
    if (gpu != nullptr) draft.fact("physical_gpu", gpu - machine.installed->data());
    if (symptoms.lost != nullptr) {
        draft.evidence("lost");
        if (symptoms.xids.empty()) draft.summary("summary_lost");
    } else if (gpu != nullptr) {
        draft.fact("uncorrected_errors", gpu->uncorrected_errors).evidence("errors");
        if (draft.finding().summary.empty()) draft.summary("summary_errors");
    }
    const std::string name = gpu != nullptr ? gpu->uuid : "";
    std::string key = symptoms.xids.empty() ? "fix" : "fix_bus";
    if (!name.empty()) key = symptoms.need_reset() ? "fix_reset_gpu" : "fix_gpu";
    if (symptoms.prove_failure() && !symptoms.need_reset()) {
        key = "fix_restart";
        draft.fact("needs_reset", false);
    }
    draft.set("uuid", name).set("host", evidence.process.host.empty() ? "this machine" : evidence.process.host);
    std::vector<std::string>& fixes = draft.finding().fixes;
    fixes.insert(fixes.begin(), draft.sentence(key));
    return draft.finding();
}

}  // namespace

XidNeed need_after_xid(int code, std::string_view words) {
    using Action = XidKind::Action;
    const Action action = xid_kind(code) != nullptr ? xid_kind(code)->action : Action::none;
    if (action == Action::restart) return XidNeed::restart;
    const bool says_so = (action == Action::reset_if_fatal && contains(words, "Fatal")) ||  // and not "Nonfatal"
                         (action == Action::as_stated && contains(words, "to 0x") && !contains(words, "to 0x0 "));
    return action == Action::reset || says_so ? XidNeed::reset : XidNeed::nothing;
}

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
    if (!symptoms.need_reset()) symptoms.xids.clear();  // they ended with the programs that they touched
    if (!symptoms.prove_failure() && symptoms.with_errors == nullptr) return std::nullopt;
    // A reset may have cured what the log remembers.
    const bool is_present = symptoms.lost != nullptr || symptoms.with_errors != nullptr;
    Draft draft("hardware-fault", is_present ? Confidence::likely : Confidence::possible);
    return describe_symptoms(draft, evidence, symptoms);
}

}  // namespace cudiag

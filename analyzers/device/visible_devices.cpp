#include "analyzers/device/visible_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analyzers/driver/absence.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::string_view digits = "0123456789";

struct BadEntry {
    enum class Kind : std::uint8_t { duplicate, unreadable, absent, hides_rest };

    Kind kind;
    std::size_t position;
    std::string text;
};

bool is_uuid(std::string_view entry) { return entry.starts_with("GPU-") || entry.starts_with("MIG-"); }

// Ways to ask for no GPU, which people and schedulers use on purpose.
bool hides_rest(std::string_view entry) {
    return entry.empty() || entry == "NoDevFiles" || entry == "none" || parse_integer(entry).value_or(0) < 0;
}

// CUDA reads "1x" as 1. It also reads "0 1" as 0, which is never what was meant.
std::optional<std::int64_t> number_in(std::string_view entry) {
    const std::size_t end = entry.find_first_not_of(digits);
    if (entry.find_first_of(digits, end) != std::string_view::npos) return std::nullopt;
    return parse_integer(entry.substr(0, end));
}

// One name for each GPU, or nothing if the entry is measured to name none.
std::optional<std::string> gpu_named(const std::string& entry, const Machine& machine) {
    const auto number = number_in(entry);
    const bool can_check = machine.installed && !entry.starts_with("MIG-");
    if (!can_check) return number ? std::to_string(*number) : entry;
    if (number)
        return std::cmp_less(*number, machine.installed->size()) ? std::optional(std::to_string(*number))
                                                                 : std::nullopt;
    const auto is_named = [&](const Gpu& gpu) { return gpu.uuid.starts_with(entry); };
    if (std::ranges::count_if(*machine.installed, is_named) != 1) return std::nullopt;
    return std::ranges::find_if(*machine.installed, is_named)->uuid;
}

std::optional<BadEntry> first_bad_entry(const std::optional<std::string>& list, const Machine& machine) {
    if (!list) return std::nullopt;
    const std::vector<std::string> entries = split(list->empty() ? "," : *list, ',');
    std::set<std::string> seen;
    for (std::size_t at = 0; at < entries.size(); ++at) {
        const std::string entry(trim(entries[at]));
        const bool is_gap = entry.empty() && at + 1 < entries.size();
        if (hides_rest(entry) && !is_gap) return BadEntry{BadEntry::Kind::hides_rest, at, entry};
        if (!is_uuid(entry) && !number_in(entry)) return BadEntry{BadEntry::Kind::unreadable, at, entry};
        const auto gpu = gpu_named(entry, machine);
        const bool was_left_out = machine.visible && at >= machine.visible->size() && !entry.starts_with("MIG-");
        if (gpu && !seen.insert(*gpu).second) return BadEntry{BadEntry::Kind::duplicate, at, entry};
        if (!gpu || was_left_out) return BadEntry{BadEntry::Kind::absent, at, entry};
    }
    return std::nullopt;
}

// The GPUs that the list seems to mean, each once: 0,1 for "[cuda:0, cuda:1]".
std::vector<std::string> meant_entries(const std::string& list, const Machine& machine) {
    std::vector<std::string> meant;
    std::set<std::string> seen;
    const auto add = [&](const std::string& entry) {
        if (const auto gpu = gpu_named(entry, machine); gpu && seen.insert(*gpu).second) meant.push_back(entry);
    };
    for (std::string entry : split(list, ',')) {
        if (hides_rest(trim(entry))) continue;
        if (const std::size_t start = std::min(entry.find("GPU-"), entry.find("MIG-")); start != std::string::npos) {
            add(entry.substr(start, entry.find_first_of("\"' ]", start) - start));
            continue;
        }
        std::ranges::replace_if(entry, [](char letter) { return letter < '0' || letter > '9'; }, ' ');
        for (const std::string& number : split(entry, ' ')) {
            if (parse_integer(number)) add(number);
        }
    }
    return meant;
}

std::string gpus_left(const Machine& machine) {
    return machine.visible && !machine.visible->empty() ? counted(std::ssize(*machine.visible), "GPU") : "no GPU";
}

// Whether the value that came too late would have had this ordinal.
bool late_value_would_do(const Evidence& evidence, const FailedCall& call, int ordinal) {
    if (list_in_force(evidence, call) == call.visible_devices || ordinal < 0) return false;
    Machine unread{.installed = evidence.machine.installed};
    if (!call.visible_devices) return unread.installed && ordinal < std::ssize(*unread.installed);
    const auto bad = first_bad_entry(call.visible_devices, unread);
    return std::cmp_less(ordinal, bad ? bad->position : split(*call.visible_devices, ',').size());
}

Finding changed_too_late(const Evidence& evidence, const FailedCall& call) {
    Draft draft("visible-devices-invalid", Confidence::certain, call);
    describe_variable(draft, evidence, call);
    if (call.visible_devices) draft.fact("changed_to", *call.visible_devices);
    draft.set("left", gpus_left(evidence.machine)).summary("summary_late").evidence("read_as");
    return draft.fix(call.visible_devices ? "fix_earlier" : "fix").finding();
}

Finding invalid_entry(const Evidence& evidence, const FailedCall& call, const BadEntry& bad) {
    Draft draft("visible-devices-invalid", Confidence::certain, call);
    describe_variable(draft, evidence, call);
    draft.fact("entry", bad.text).set("entry", shell_quoted(bad.text)).set("left", gpus_left(evidence.machine));
    if (bad.kind == BadEntry::Kind::duplicate) {
        draft.summary("summary_duplicate").evidence("duplicate");
    } else {
        draft.summary(bad.kind == BadEntry::Kind::absent ? "summary_absent" : "summary_unreadable").evidence("left");
    }
    const auto meant = meant_entries(list_in_force(evidence, call).value_or(""), evidence.machine);
    if (meant.empty()) return draft.fix().finding();
    draft.fact("suggested", join(meant, ",")).set("suggested", shell_quoted(join(meant, ",")));
    return draft.fix("fix_list").finding();
}

}  // namespace

std::optional<std::string> list_in_force(const Evidence& evidence, const FailedCall& call) {
    return evidence.visible_devices.init_was_seen ? evidence.visible_devices.at_init : call.visible_devices;
}

void describe_variable(Draft& draft, const Evidence& evidence, const FailedCall& call) {
    const auto list = list_in_force(evidence, call);
    const auto shown = [](const std::optional<std::string>& value) { return value ? shell_quoted(*value) : "unset"; };
    draft.set("list", shown(list))
        .set("at_start", shown(evidence.visible_devices.at_start))
        .set("now", shown(call.visible_devices));
    if (list) draft.fact("visible_devices", *list);
    const bool set_by_program = list != evidence.visible_devices.at_start;
    draft.fact("set_by_program", set_by_program);
    if (set_by_program) draft.evidence("set_by_program");
    if (list != call.visible_devices) draft.evidence("set_too_late");
}

void describe_absent_entry(Draft& draft, const Evidence& evidence, const FailedCall& call) {
    const auto bad = first_bad_entry(list_in_force(evidence, call), evidence.machine);
    if (bad && bad->kind == BadEntry::Kind::absent)
        draft.set("entry", shell_quoted(bad->text)).evidence("absent_entry");
}

std::optional<Finding> analyze_list(const Evidence& evidence, const FailedCall& call) {
    const auto bad = first_bad_entry(list_in_force(evidence, call), evidence.machine);
    if (!bad || bad->kind == BadEntry::Kind::hides_rest) return std::nullopt;
    return invalid_entry(evidence, call, *bad);
}

std::optional<Finding> blame_list_for_ordinal(const Evidence& evidence, const FailedCall& call, int ordinal) {
    if (late_value_would_do(evidence, call, ordinal)) return changed_too_late(evidence, call);
    const auto list = list_in_force(evidence, call);
    const auto bad = first_bad_entry(list, evidence.machine);
    const bool is_to_blame = bad && bad->kind == BadEntry::Kind::unreadable && ordinal >= 0 &&
                             ordinal < std::ssize(meant_entries(list.value_or(""), evidence.machine));
    return is_to_blame ? std::optional(invalid_entry(evidence, call, *bad)) : std::nullopt;
}

Finding analyze_no_device(const Evidence& evidence, const FailedCall& call) {
    const auto list = list_in_force(evidence, call);
    const auto& installed = evidence.machine.installed;
    const std::int64_t count = installed ? std::ssize(*installed) : 0;
    const auto bad = first_bad_entry(list, evidence.machine);
    const bool list_hides_all = bad && bad->position == 0;
    if (list_hides_all && count > 0 && late_value_would_do(evidence, call, 0)) return changed_too_late(evidence, call);
    if (list_hides_all && bad->kind == BadEntry::Kind::unreadable) return invalid_entry(evidence, call, *bad);

    Draft draft("no-visible-device", Confidence::certain, call);
    describe_variable(draft.summary(), evidence, call);
    if (list) draft.evidence(list_hides_all && bad->kind == BadEntry::Kind::hides_rest ? "hides_all" : "variable");
    if (installed) draft.fact("installed", count).set("installed", counted(count, "GPU")).evidence("installed");
    if (list_hides_all && count > 0 && !is_job_without_gpu(evidence)) {
        describe_absent_entry(draft, evidence, call);
        draft.set("numbers", count == 1 ? "0" : fmt::format("a number from 0 to {}", count - 1));
        return draft.fix(job_id_of(evidence.process).empty() ? "fix_variable" : "fix_in_job").finding();
    }
    if (!explain_absence(draft, evidence)) draft.fix();
    if (list_hides_all && !installed) draft.set("numbers", "0").fix("fix_variable");
    return draft.finding();
}

}  // namespace cudiag

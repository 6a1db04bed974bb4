#include "analyzers/log/meanings.hpp"

#include <algorithm>

#include "analyzers/catalogue.hpp"
#include "analyzers/families.hpp"
#include "analyzers/hardware.hpp"
#include "analyzers/log/codes.hpp"
#include "analyzers/text.hpp"

namespace cudiag {
namespace {

Meaning meaning_of_assertion(const Message& message) {
    Meaning meaning = rule_of(message).meaning;
    for (const AssertionRule& rule : catalogue().assertions) {
        if (!contains_any(message.assertion->condition, rule.conditions)) continue;
        meaning.causes = {rule.cause};
        break;
    }
    return meaning;
}

Meaning meaning_of_xid(const Message& message) {
    const auto verdict = message.values.find("xid_verdict");
    const std::string words = verdict != message.values.end() ? verdict->second : "";
    const XidNeed need = need_after_xid(parse_code(message.values.at("xid")).value_or(0), words);
    if (need != XidNeed::nothing) {
        Meaning meaning = rule_of(message).meaning;
        meaning.fix = fix_after_xid(need);
        return meaning;
    }
    return {Role::symptom, rule_of(message).meaning.causes, Confidence::possible, {}, rule_of(message).meaning.says};
}

Meaning usual_meaning(const Message& message) {
    if (message.assertion) return meaning_of_assertion(message);
    if (message.values.contains("xid")) return meaning_of_xid(message);
    const Meaning& own = rule_of(message).meaning;
    return own.causes.empty() && message.status ? meaning_of(*message.status) : own;
}

Meaning meaning_in_context(const Message& message) {
    Meaning meaning = usual_meaning(message);
    const auto& readings = log_rules().readings;
    const auto reading =
        std::ranges::find_if(readings, [&](const Reading& one) { return message.clues.contains(one.name); });
    if (reading != readings.end()) meaning = reading->meaning;
    if (message.assertion) meaning.explains = rule_of(message).meaning.explains;
    if (message.clues.contains(number_clue)) meaning.confidence = std::max(meaning.confidence, Confidence::likely);

    if (meaning.role > Role::warning || is_kernel_fault(message)) return meaning;
    if (message.clues.contains(warned_clue) && meaning.role == Role::error) meaning.role = Role::warning;
    if (message.clues.contains(handled_clue)) meaning.role = Role::hint;
    return meaning;
}

// A number means different things in different libraries and releases, so the words beside it decide.
bool is_spelled_out(const Message& number, const std::vector<const Message*>& messages) {
    return std::ranges::any_of(messages, [&](const Message* other) {
        return other->status && !other->clues.contains(number_clue) && other->file == number.file &&
               other->line == number.line;
    });
}

}  // namespace

bool is_kernel_fault(const Message& message) {
    return message.assertion ||
           (message.status && uses_cuda_codes(message.status->library) && is_sticky(message.status->code));
}

const XidKind* xid_of(const Message& message) {
    if (!message.values.contains("xid")) return nullptr;
    const auto found = catalogue().xids.find(parse_code(message.values.at("xid")).value_or(0));
    return found != catalogue().xids.end() ? &found->second : nullptr;
}

Meaning meaning_of(const Status& status) {
    // CUDNN_STATUS_BAD_PARAM also stands for CUDNN_STATUS_BAD_PARAM_NULL_POINTER.
    const std::string name = catalogue_name(status);
    const MessageRule* best = nullptr;
    for (const MessageRule& rule : log_rules().messages) {
        const bool fits = rule.status == name || name.starts_with(rule.status + "_");
        const bool has_meaning = !rule.meaning.causes.empty() || rule.meaning.role == Role::ignored;
        if (fits && has_meaning && (best == nullptr || rule.status.size() > best->status.size())) best = &rule;
    }
    if (best != nullptr) return best->meaning;
    if (status.code == 0) return {.role = Role::ignored};
    const std::string cause = cause_of_status(status);
    return cause == "unknown" ? Meaning{Role::symptom, {cause}, Confidence::possible} : Meaning{Role::error, {cause}};
}

std::vector<Sign> signs_in(const std::vector<const Message*>& messages) {
    std::vector<Sign> signs;
    for (const Message* message : messages) {
        if (message->clues.contains(number_clue) && is_spelled_out(*message, messages)) continue;
        Meaning meaning = meaning_in_context(*message);
        if (meaning.role <= Role::hint && !meaning.causes.empty()) signs.push_back({message, std::move(meaning)});
    }
    return signs;
}

}  // namespace cudiag

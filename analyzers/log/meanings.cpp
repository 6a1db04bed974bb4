#include "analyzers/log/meanings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analyzers/hardware/hardware.hpp"
#include "analyzers/log/rules.hpp"
#include "names/statuses.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

Meaning meaning_of_assertion(const Message& message) {
    Meaning meaning = message.rule->meaning;
    if (const AssertionRule* rule = rule_for_condition(message.assertion->condition)) meaning.causes = {rule->cause};
    return meaning;
}

Meaning meaning_of_xid(const Message& message) {
    const XidNeed need = need_after_xid(xid_in(message), text_named(message.values, "xid_verdict"));
    if (need != XidNeed::nothing) {
        Meaning meaning = message.rule->meaning;
        meaning.fixes = {fix_after_xid(need)};
        return meaning;
    }
    return {Role::symptom, message.rule->meaning.causes, Confidence::possible, {}, message.rule->meaning.says};
}

Meaning usual_meaning(const Message& message) {
    if (message.assertion) return meaning_of_assertion(message);
    if (message.values.contains("xid")) return meaning_of_xid(message);
    const Meaning& own = message.rule->meaning;
    return own.causes.empty() && message.status ? meaning_of(*message.status) : own;
}

Meaning meaning_in_context(const Message& message, const Setting& setting) {
    Meaning meaning = usual_meaning(message);
    const auto& readings = message_rules().readings;
    const auto reading = std::ranges::find_if(readings, [&](const Reading& one) {
        return message.clues.contains(one.name) && (one.given.empty() || setting.stated_in.contains(one.given));
    });
    if (reading != readings.end()) meaning = reading->meaning;
    if (message.assertion || message.rule->is_in_kernel) meaning.explains = message.rule->meaning.explains;
    if (message.clues.contains(number_clue)) meaning.confidence = std::max(meaning.confidence, Confidence::likely);

    if (meaning.role > Role::warning || is_kernel_fault(message)) return meaning;
    if (message.clues.contains(warned_clue) && meaning.role == Role::error) meaning.role = Role::warning;
    if (message.clues.contains(warned_clue) && meaning.causes == std::vector<std::string>{"unknown"})
        meaning.role = Role::ignored;
    if (message.clues.contains(handled_clue)) meaning.role = std::max(meaning.role, Role::hint);
    return meaning;
}

// It says only that something failed.
bool is_last_resort(const Sign& sign) {
    return sign.meaning.causes.size() == 1 && sign.cause() == "unknown" && !sign.message->status;
}

// A number means different things in different libraries and releases, so the words beside it decide.
bool is_spelled_out(const Message& number, const std::vector<const Message*>& messages) {
    return std::ranges::any_of(messages, [&](const Message* other) {
        return other->status && !other->clues.contains(number_clue) && other->file == number.file &&
               other->line == number.line;
    });
}

}  // namespace

bool Sign::explains(const Sign& other) const {
    return std::ranges::any_of(meaning.explains,
                               [&](const std::string& one) { return one == "*" || one == other.cause(); });
}

bool is_kernel_fault(const Message& message) {
    return message.assertion || message.rule->is_in_kernel ||
           (message.status && uses_cuda_codes(message.status->library) && is_sticky(message.status->code));
}

int xid_in(const Message& message) { return parse_code(text_named(message.values, "xid")).value_or(0); }

std::optional<Sign> diagnosis_in(const Message& message) {
    const std::string cause = text_named(message.values, "diagnosed");
    if (cause == "unknown" || !catalogue().causes.contains(cause)) return std::nullopt;
    Meaning meaning = message.rule->meaning;
    meaning.causes = {cause};
    if (message.values.contains("doubt")) meaning.confidence = Confidence::possible;
    return Sign{&message, std::move(meaning)};
}

std::vector<Sign> signs_in(const std::vector<const Message*>& messages, const Setting& setting) {
    std::vector<Sign> signs;
    for (const Message* message : messages) {
        if (message->clues.contains(number_clue) && is_spelled_out(*message, messages)) continue;
        Meaning meaning = meaning_in_context(*message, setting);
        if (meaning.role <= Role::hint && !meaning.causes.empty()) signs.push_back({message, std::move(meaning)});
    }
    std::set<std::pair<std::string_view, std::uint64_t>> understood;
    for (const Sign& sign : signs) {
        if (!is_last_resort(sign)) understood.emplace(sign.message->file, sign.message->line);
    }
    std::erase_if(signs, [&](const Sign& sign) {
        return is_last_resort(sign) && understood.contains({sign.message->file, sign.message->line});
    });
    // What a writer quotes from memory counts only where no failure was pasted.
    const auto is_quoted = [](const Sign& sign) { return sign.message->clues.contains(quoted_clue); };
    const auto is_pasted = [&](const Sign& sign) { return sign.meaning.role <= Role::symptom && !is_quoted(sign); };
    if (std::ranges::any_of(signs, is_pasted)) std::erase_if(signs, is_quoted);
    return signs;
}

std::string kind_of(const Sign& sign) {
    return sign.message->status ? catalogue_name(*sign.message->status) : sign.cause();
}

std::string line_of(const Message& message) {
    return message.file.empty() ? fmt::format("line {}", message.line)
                                : fmt::format("{}:{}", message.file, message.line);
}

void quote(Finding& finding, const Message& message) {
    const std::string line = line_of(message) + ": " + message.quote;
    if (std::ranges::find(finding.evidence, line) == finding.evidence.end()) finding.evidence.push_back(line);
}

}  // namespace cudiag

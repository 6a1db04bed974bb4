#include "analyzers/log/rules.hpp"

#include <algorithm>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/catalogue_data.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/common/status_only.hpp"
#include "names/statuses.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

Meaning meaning_from(View node) {
    const Role role = choice(
        node["role"], {"error", "symptom", "wrapper", "warning", "hint", "fact", "exception", "ending", "ignored"},
        Role::error);
    const bool is_vague = role == Role::symptom || role == Role::wrapper;
    return {role,
            texts(node["causes"]),
            choice(node["confidence"], {"certain", "likely", "possible"},
                   is_vague ? Confidence::possible : Confidence::likely),
            texts(node["explains"]),
            text(node["says"]),
            text(node["why"]),
            node["fix"].is_string() ? std::vector{text(node["fix"])} : texts(node["fix"]),
            text(node["decide"])};
}

Meaning meaning_among(const std::vector<MessageRule>& rules, const Status& status) {
    // CUDNN_STATUS_BAD_PARAM also stands for CUDNN_STATUS_BAD_PARAM_NULL_POINTER.
    const std::string name = catalogue_name(status);
    const MessageRule* best = nullptr;
    for (const MessageRule& rule : rules) {
        const bool fits = !rule.status.empty() && name.starts_with(rule.status) &&
                          (name == rule.status || name[rule.status.size()] == '_');
        const bool has_meaning = !rule.meaning.causes.empty() || rule.meaning.role == Role::ignored;
        if (fits && has_meaning && (best == nullptr || rule.status.size() > best->status.size())) best = &rule;
    }
    if (best != nullptr) return best->meaning;
    if (status.code == 0) return {.role = Role::ignored};
    const std::string cause = cause_of_status(status);
    if (cause != "unknown") return {Role::error, {cause}};
    Meaning meaning{Role::symptom, {cause}, Confidence::possible};
    if (const StatusHelp* help = help_for(status)) {
        meaning.says = sentence("log.status_means", {{"status", status.name}, {"meaning", help->meaning}});
        meaning.fixes = {help->next_step};
    }
    return meaning;
}

// CUDA's own text for a status is a message too, in whatever words a program wraps it.
void add_status_texts(std::vector<MessageRule>& rules) {
    constexpr std::size_t longest_phrase = 48;
    constexpr std::ptrdiff_t telling_words = 7;  // fewer may be another library's
    for (const Status& status : all_statuses()) {
        const std::string phrase(trim(status.message.substr(0, longest_phrase)));
        const auto has_it = [&](const MessageRule& rule) {
            return !rule.status.empty() && !rule.phrases.empty() &&
                   (rule.status == status.name || contains(phrase, rule.phrases.front()));
        };
        if (status.library != Library::runtime || status.code == 0 || std::ranges::any_of(rules, has_it)) continue;
        rules.push_back({.phrases = {phrase},
                         .needs_gpu_word = std::ranges::count(phrase, ' ') + 1 < telling_words,
                         .status = status.name,
                         .match_case = true});
    }
}

bool is_about_memory(const Meaning& meaning) {
    return !meaning.causes.empty() && meaning.causes.front() == "out-of-memory";
}

MessageRules read_rules() {
    const toml::table data = parse_log_rules();
    MessageRules rules;
    for (const toml::node& node : *data["message"].as_array()) {
        const View rule(node);
        const Meaning meaning = meaning_from(rule);
        rules.messages.push_back({text(rule["name"]), texts(rule["phrases"]), text(rule["pattern"]),
                                  text(rule["unless"]), rule["needs_gpu_word"].value_or(false), text(rule["status"]),
                                  meaning, rule["match_case"].value_or(false), is_about_memory(meaning),
                                  rule["in_kernel"].value_or(false), texts(rule["details"]), texts(rule["tells"])});
    }
    add_status_texts(rules.messages);
    for (const toml::node& node : *data["reading"].as_array()) {
        const View reading(node);
        rules.readings.push_back({"reading " + std::to_string(rules.readings.size()), texts(reading["of"]),
                                  text(reading["line"]), text(reading["before"]), text(reading["nearby"]),
                                  text(reading["given"]), meaning_from(reading)});
    }
    for (const AssertionRule& rule : catalogue().assertions)
        std::ranges::copy(rule.conditions, std::back_inserter(rules.assertion_conditions));
    for (const Status& status : all_statuses()) {
        if (is_about_memory(meaning_among(rules.messages, status)))
            rules.memory_statuses.insert(catalogue_name(status));
    }
    return rules;
}

}  // namespace

const MessageRules& message_rules() {
    static const MessageRules rules = read_rules();
    return rules;
}

Meaning meaning_of(const Status& status) { return meaning_among(message_rules().messages, status); }

}  // namespace cudiag

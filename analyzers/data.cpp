// Device-side assertions, most of which mean that a tensor holds a bad value.
#include <algorithm>

#include "analyzers/catalogue.hpp"
#include "analyzers/culprit.hpp"
#include "analyzers/families.hpp"
#include "analyzers/lapses.hpp"
#include "analyzers/text.hpp"
#include "analyzers/values.hpp"

namespace cudiag {
namespace {

constexpr const char* general_index_cause = "index-out-of-bounds";

struct Verdict {
    const AssertionRule* rule = nullptr;
    Confidence confidence = Confidence::certain;
    bool has_rivals = false;
};

const AssertionRule* rule_for_text(const std::string& condition) {
    const auto& rules = catalogue().assertions;
    const auto rule =
        std::ranges::find_if(rules, [&](const auto& one) { return contains_any(condition, one.conditions); });
    return rule != rules.end() ? &*rule : nullptr;
}

bool may_have_broken(const AssertionRule& rule, const Candidate& candidate) {
    if (!candidate.launch->message.empty()) return rule_for_text(candidate.launch->message) == &rule;
    return candidate.kernel != nullptr && contains_any(candidate.kernel->mangled, rule.kernels);
}

const record::ValueScan* trusted_scan(const Culprit& culprit) {
    const auto& candidates = culprit.candidates();
    if (candidates.size() != 1) return nullptr;
    const Launch& launch = *candidates.front().launch;
    const bool is_confirmed = (launch.lapses & record::lapse::values_unconfirmed) == 0 || culprit.exact() != nullptr;
    return launch.scan && is_confirmed ? &*launch.scan : nullptr;
}

Verdict judge(const Culprit& culprit) {
    const Candidate* exact = culprit.exact();
    if (exact != nullptr && !exact->launch->message.empty()) return {rule_for_text(exact->launch->message)};
    const bool is_measured = exact != nullptr && trusted_scan(culprit) != nullptr;
    if (const Assertion* assertion = culprit.assertion()) {
        if (const AssertionRule* rule = rule_for_text(assertion->condition); rule != nullptr || !is_measured)
            return {rule};
    }
    const auto& rules = catalogue().assertions;
    const auto running = [&](const AssertionRule& rule) {
        return std::ranges::any_of(culprit.candidates(),
                                   [&](const Candidate& one) { return may_have_broken(rule, one); });
    };
    const auto rule = std::ranges::find_if(rules, running);
    if (rule == rules.end()) return {};
    if (std::any_of(std::next(rule), rules.end(), running)) return {&*rule, Confidence::possible, true};
    // A loss kernel asserts on nothing but its labels.
    const bool is_proved = is_measured || (exact != nullptr && rule->cause == "label-out-of-range");
    return {&*rule, is_proved ? Confidence::certain : Confidence::likely};
}

// Embeddings, one_hot and plain indexing share their kernels, and differ only in who launched them.
std::string cause_by_caller(const AssertionRule& found, const Culprit& culprit) {
    if (found.cause != general_index_cause || culprit.candidates().empty()) return found.cause;
    for (const AssertionRule& rule : catalogue().assertions) {
        const auto is_caller = [&](const Frame& frame) { return contains_any(frame.function, rule.callers); };
        const auto came_from_it = [&](const Candidate& one) {
            return std::ranges::any_of(one.site->native, is_caller);
        };
        if (std::ranges::all_of(culprit.candidates(), came_from_it)) return rule.cause;
    }
    return found.cause;
}

void describe_values(Draft& draft, const Culprit& culprit, const Evidence& evidence) {
    const std::string cause = draft.finding().cause;
    const auto& sentences = catalogue().causes.at(cause).sentences;
    const bool is_about_integers = sentences.contains("summary_limit");
    const record::ValueScan* scan = trusted_scan(culprit);
    if (scan != nullptr && sentences.contains("summary_value") && is_about_integers == (scan->is_real == 0)) {
        describe_scan(draft, *scan);
        return;
    }
    const auto& candidates = culprit.candidates();
    const auto limit =
        candidates.size() == 1 && is_about_integers ? candidates.front().launch->index_limit : std::nullopt;
    if (!limit) {
        draft.summary().fix();
        return;
    }
    describe_limit(draft, *limit);
    if (culprit.exact() != nullptr) explain_missing_value(draft, evidence, *culprit.exact()->launch);
}

}  // namespace

Finding analyze_assertion(const Evidence& evidence) {
    Culprit culprit(evidence);
    const Verdict verdict = judge(culprit);
    if (verdict.rule != nullptr)
        culprit.prefer([&](const Candidate& one) { return may_have_broken(*verdict.rule, one); });
    Draft draft = culprit.draft(verdict.rule != nullptr ? cause_by_caller(*verdict.rule, culprit) : "device-assert",
                                verdict.confidence);
    describe_values(draft, culprit, evidence);

    const bool has_value = draft.finding().facts.contains("position");
    if (const Candidate* exact = culprit.exact(); exact != nullptr && !exact->launch->message.empty()) {
        draft.fact("assertion", exact->launch->message).evidence("given_message");
    } else if (const Assertion* assertion = culprit.assertion()) {
        draft.fact("assertion", assertion->condition).set("file", std::string(file_name(assertion->file)));
        draft.set("line", assertion->line);
        if (!has_value) draft.evidence(assertion->file.empty() ? "given_message" : "assertion");
    } else if (verdict.rule != nullptr && !has_value) {
        draft.evidence(verdict.has_rivals ? "one_of_several_checks" : "only_known_check");
    }
    return culprit.finish(draft);
}

std::optional<Finding> analyze_unchecked_values(const Evidence& evidence, const Culprit& culprit) {
    if (culprit.exact() == nullptr || trusted_scan(culprit) == nullptr) return std::nullopt;
    const auto& rules = catalogue().assertions;
    const auto rule =
        std::ranges::find_if(rules, [&](const auto& one) { return may_have_broken(one, *culprit.exact()); });
    if (rule == rules.end()) return std::nullopt;
    Draft draft = culprit.draft(cause_by_caller(*rule, culprit), Confidence::likely);
    describe_values(draft, culprit, evidence);
    return culprit.finish(draft.evidence("unchecked"));
}

}  // namespace cudiag

#include "analyzers/data/assertions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/culprit/fusion.hpp"
#include "analyzers/culprit/lapses.hpp"
#include "analyzers/data/when.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr const char* general_index_cause = "index-out-of-bounds";

bool is_marker(const record::ValueScan& scan, std::initializer_list<std::int64_t> usual) {
    const bool has_one_bad_value = scan.first_value == (scan.first_value < 0 ? scan.smallest : scan.largest) &&
                                   (scan.smallest >= scan.lowest || scan.largest < scan.limit);
    return has_one_bad_value && std::ranges::count(usual, scan.first_value) != 0;
}

bool counts_from_one(const record::ValueScan& scan) { return scan.smallest >= 1 && scan.largest == scan.limit; }

// The ids climb one by one to the table's end, and past it. Some models begin their positions at 2.
bool are_positions(const record::ValueScan& scan) {
    constexpr std::int64_t least_ascent = 4;
    return scan.first_value == scan.limit &&
           static_cast<std::int64_t>(scan.ascent) >= std::max(least_ascent, scan.limit - 2);
}

// Added tokens are numbered straight after a vocabulary.
bool are_added_tokens(const record::ValueScan& scan) {
    constexpr std::int64_t smallest_vocabulary = 100;
    return scan.limit >= smallest_vocabulary && scan.smallest >= 0 &&
           scan.largest - scan.limit < std::max<std::int64_t>(16, scan.limit / 20);
}

// A launch's bad values, and what is known of where they came from.
struct BadData {
    const record::ValueScan& scan;
    const ValueSource* source;
    std::uint64_t passed;  // how often the same check had
};

// No model is meant to be that much larger.
bool is_far_off(const record::ValueScan& scan) { return scan.largest / 10 >= scan.limit; }

// One bad sample, after enough good ones to vouch for the model.
bool is_stray(const BadData& data) {
    constexpr std::uint64_t many_checks = 20;
    const bool is_alone = data.scan.bad_count == 1 || (data.source != nullptr && data.source->is_in_one_row);
    return is_alone && data.passed >= (data.scan.is_real == 0 && is_far_off(data.scan) ? 1 : many_checks);
}

// Returns whether that leaves no reason to change the model.
bool suggest_mending_stray(Draft& draft, const BadData& data) {
    if (!is_stray(data)) return false;
    draft.fact("is_stray", true).fix(draft.finding().origin.sample ? "when.mend_sample" : "when.mend_row");
    return is_far_off(data.scan);
}

void suggest_for_labels(Draft& draft, const BadData& data, bool has_ignored) {
    const record::ValueScan& scan = data.scan;
    if (has_ignored) draft.fact("ignore_index", scan.ignored);
    if (has_ignored && is_marker(scan, {-1, -100, 255})) draft.fix("fix_marker");
    if (suggest_mending_stray(draft, data)) return;
    if (counts_from_one(scan) && !is_stray(data)) draft.fix("fix_from_one");
    if (has_ignored) {
        draft.fix(scan.smallest < 0 ? "fix_negative" : "fix_outputs");
    } else {
        draft.fix(scan.smallest < 0 ? "fix_one_hot_negative" : "fix_one_hot");
    }
}

void suggest_for_ids(Draft& draft, const BadData& data) {
    const record::ValueScan& scan = data.scan;
    if (are_positions(scan)) {
        draft.set("longest", scan.ascent).evidence("positions").fix("fix_positions");
        return;
    }
    if (is_marker(scan, {-1, -100})) draft.fix("fix_marker");
    if (are_added_tokens(scan)) draft.fix("fix_added_tokens");
    if (suggest_mending_stray(draft, data)) return;
    if (counts_from_one(scan)) draft.fix("fix_from_one");
    draft.fix(scan.smallest < 0 ? "fix_negative" : "fix_rows");
}

// {element} is the first bad one, by the name and shape that the program has for its tensor if those are known.
void name_element(Draft& draft, const BadData& data, const std::string& usual_name) {
    const ValueSource source = data.source != nullptr ? *data.source : ValueSource();
    const std::string position = source.position.empty() ? std::to_string(data.scan.first_position)
                                                         : fmt::format("{}", fmt::join(source.position, ", "));
    draft.fact("element", fmt::format("{}[{}]", source.name.empty() ? usual_name : source.name, position));
}

void describe_integers(Draft& draft, const BadData& data, bool has_ignored) {
    const record::ValueScan& scan = data.scan;
    const std::string cause = draft.finding().cause;
    draft.fact("value", scan.first_value).set("lowest", scan.lowest);
    draft.set("needed", scan.largest < INT64_MAX ? scan.largest + 1 : scan.largest);
    const bool has_operands = cause == general_index_cause && !draft.finding().origin.site.is_compiled;
    name_element(
        draft, data,
        has_operands && scan.operand != 0 ? fmt::format("index{}", scan.operand + 1) : draft.sentence("tensor"));
    draft.summary("summary_value").evidence(scan.examined < scan.count ? "values_in_part" : "values");
    if (cause == "label-out-of-range") {
        suggest_for_labels(draft, data, has_ignored);
    } else if (cause == "embedding-index-out-of-range") {
        suggest_for_ids(draft, data);
    } else {
        if (draft.finding().origin.sample) suggest_mending_stray(draft, data);  // else the program may have computed it
        if (counts_from_one(scan)) draft.fix("fix_from_one");
        draft.fix("fix_limit");
    }
    const bool is_only_sample = scan.bad_count == 1 && draft.finding().origin.sample && !are_positions(scan);
    if (is_only_sample && !is_stray(data)) draft.fix("when.or_mend_sample");
}

void describe_reals(Draft& draft, const BadData& data) {
    const record::ValueScan& scan = data.scan;
    const auto value = std::bit_cast<double>(scan.first_value);
    const bool is_target = scan.operand == 1;
    draft.fact("bad_number", std::isnan(value) ? "NaN" : fmt::format("{:.7g}", value))
        .fact("nan_count", scan.nan_count);
    draft.fact("tensor", is_target ? "target" : "input").summary("summary_value");
    name_element(draft, data, is_target ? "target" : draft.sentence("tensor"));
    draft.evidence(scan.examined < scan.count ? "reals_in_part" : "reals");
    if (draft.finding().origin.sample) suggest_mending_stray(draft, data);
    if (scan.nan_count != 0) {
        draft.fix("fix_nan");
    } else {
        draft.fix(is_target ? "fix_target" : "fix_input");
    }
}

void set_limit(Draft& draft, std::int64_t limit) {
    draft.fact("limit", limit).set("last", std::max<std::int64_t>(limit, 1) - 1);
    draft.set("classes", counted(limit, "class", "classes")).set("rows", counted(limit, "row"));
}

// Says which value broke a kernel's check, and recognises the usual stories behind it.
void describe_scan(Draft& draft, const Launch& launch, const Evidence& evidence) {
    const record::ValueScan& scan = *launch.scan;
    // Earlier launches prove nothing if the kernel has no check.
    const BadData data{scan, source_of_values(evidence.companion, launch, draft.sentence("tensor")),
                       evidence.fault->status.code == status::device_assert ? scan.earlier_checks : 0};
    say_when(draft, evidence.companion, launch, data.source, data.passed);
    draft.fact("position", scan.first_position).fact("bad_count", scan.bad_count).fact("count", scan.count);
    draft.set("examined", scan.examined).set("lie", scan.bad_count == 1 ? "lies" : "lie");
    if (scan.is_real != 0) {
        describe_reals(draft, data);
        return;
    }
    set_limit(draft, scan.limit);
    describe_integers(draft, data, !contains(draft.finding().origin.kernel, "scatter"));
}

struct Judgment {
    const AssertionRule* rule = nullptr;
    Confidence confidence = Confidence::certain;
    bool has_rivals = false;
};

bool may_have_broken(const AssertionRule& rule, const Candidate& candidate) {
    if (!candidate.launch->message.empty()) return rule_for_condition(candidate.launch->message) == &rule;
    if (candidate.kernel != nullptr && candidate.kernel->mangled.starts_with("triton_"))
        return rule.cause == general_index_cause && !failed_look_ups(*candidate.launch, nullptr).empty();
    return candidate.kernel != nullptr && contains_any(candidate.kernel->mangled, rule.kernels);
}

const record::ValueScan* trusted_scan(const Culprit& culprit) {
    const auto& candidates = culprit.candidates();
    if (candidates.size() != 1) return nullptr;
    const Launch& launch = *candidates.front().launch;
    const bool is_confirmed = (launch.lapses & record::lapse::values_unconfirmed) == 0 || culprit.exact() != nullptr;
    return launch.scan && is_confirmed ? &*launch.scan : nullptr;
}

Judgment judge(const Culprit& culprit) {
    const Candidate* exact = culprit.exact();
    if (exact != nullptr && !exact->launch->message.empty()) return {rule_for_condition(exact->launch->message)};
    const bool is_measured = exact != nullptr && trusted_scan(culprit) != nullptr;
    if (const Assertion* assertion = culprit.assertion()) {
        if (const AssertionRule* rule = rule_for_condition(assertion->condition); rule != nullptr || !is_measured)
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
            const auto is_its = [&](const FusedOperation& fused) {
                return std::ranges::count(rule.operations, fused.name) != 0;
            };
            const auto look_ups = failed_look_ups(*one.launch, culprit.assertion());
            return look_ups.empty() ? std::ranges::any_of(one.site->native, is_caller)
                                    : std::ranges::all_of(look_ups, is_its);
        };
        if (std::ranges::all_of(culprit.candidates(), came_from_it)) return rule.cause;
    }
    return found.cause;
}

std::optional<std::int64_t> limit_of(const Launch& launch, const Assertion* assertion) {
    return launch.kernel.mangled.starts_with("triton_") ? compiled_limit(launch, assertion) : launch.index_limit;
}

void describe_values(Draft& draft, const Culprit& culprit, const Evidence& evidence) {
    using BadValues = Cause::BadValues;
    const BadValues bad_values = catalogue().causes.at(draft.finding().cause).bad_values;
    const bool is_about_integers = bad_values == BadValues::integers;
    const record::ValueScan* scan = trusted_scan(culprit);
    if (scan != nullptr && bad_values == (scan->is_real != 0 ? BadValues::reals : BadValues::integers)) {
        describe_scan(draft, *culprit.candidates().front().launch, evidence);
        return;
    }
    const auto& candidates = culprit.candidates();
    const auto limit = candidates.size() == 1 && is_about_integers
                           ? limit_of(*candidates.front().launch, culprit.assertion())
                           : std::nullopt;
    if (!limit) {
        draft.summary().fix();
        return;
    }
    set_limit(draft, *limit);
    draft.set("lowest", 0).summary("summary_limit").fix("fix_limit");
    if (culprit.exact() != nullptr) explain_missing_value(draft, evidence, *culprit.exact()->launch);
}

}  // namespace

Finding analyze_assertion(const Evidence& evidence) {
    Culprit culprit(evidence);
    const Judgment verdict = judge(culprit);
    if (verdict.rule != nullptr)
        culprit.prefer([&](const Candidate& one) { return may_have_broken(*verdict.rule, one); });
    Draft draft = culprit.draft(verdict.rule != nullptr ? cause_by_caller(*verdict.rule, culprit) : "device-assert",
                                verdict.confidence);
    describe_values(draft, culprit, evidence);
    if (const Candidate* one = culprit.likeliest(); one != nullptr && one->is_one_call) {
        if (auto look_ups = failed_look_ups(*one->launch, culprit.assertion()); !look_ups.empty())
            draft.finding().origin.site.fused = std::move(look_ups);
    }

    const bool has_value = draft.finding().facts.contains("position");
    if (const Candidate* exact = culprit.exact(); exact != nullptr && !exact->launch->message.empty()) {
        draft.fact("assertion", exact->launch->message).evidence("given_message");
    } else if (const Assertion* assertion = culprit.assertion()) {
        draft.fact("assertion", assertion->condition).set("file", file_name(assertion->file));
        draft.set("line", assertion->line);
        if (!has_value) draft.evidence(assertion->file.empty() ? "given_message" : "assertion");
    } else if (verdict.rule != nullptr && !has_value && !evidence.dump) {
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

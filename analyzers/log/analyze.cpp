#include "analyzers/log/analyze.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/log/first_fault.hpp"
#include "analyzers/log/meanings.hpp"
#include "analyzers/log/next_step.hpp"
#include "analyzers/log/setting.hpp"
#include "analyzers/memory/verdict.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_consequences = 8;
constexpr std::size_t longest_name = 120;
constexpr std::size_t most_candidates = 3;

bool is_same_line(const Message& one, const Message& other) { return one.line == other.line && one.file == other.file; }

std::string kernel_of(const Message& message) {
    if (message.values.contains("kernel"))
        return cut_to(base_name(demangle(message.values.at("kernel"))), longest_name);
    const std::string function = message.assertion ? message.assertion->function : "";
    return function == "unknown" || contains_any(function, {"operator()", "lambda"}) ? "" : base_name(function);
}

Values values_of(const Message& message) {
    Values values = message.values;
    const std::string kernel = kernel_of(message);
    if (!kernel.empty()) values["kernel"] = "`" + kernel + "`";
    if (!message.call.empty()) values["call"] = message.call;
    if (message.status) values["status"] = message.status->name;
    if (values.contains("library_status")) values["status"] = values["library_status"];
    values.emplace("kernel_filter", "");
    const XidKind* kind = xid_kind(xid_in(message));
    values["xid_meaning"] = kind != nullptr ? kind->meaning : sentence("log.xid_unknown");
    return values;
}

void add_facts(Finding& finding, const Message& message) {
    for (const auto& [name, value] : message.values) {
        if (name == "kernel" || name == "doubt" || name.starts_with("arch") || name.starts_with("source_")) continue;
        const std::optional<std::int64_t> number = parse_integer(value);
        finding.facts.emplace(name, number ? Fact(*number) : Fact(value));
    }
    if (message.status) finding.facts["status"] = message.status->name;
    finding.facts["log_line"] = static_cast<std::int64_t>(message.line);
    if (!message.file.empty()) finding.facts["log_file"] = message.file;
}

void fold_assertions(Finding& finding, const Message& fault, const Story& story) {
    std::uint64_t count = 0;
    for (const Message* message : story.messages) {
        if (message->assertion && message->assertion->condition == fault.assertion->condition) count += message->count;
    }
    finding.facts["assertion"] = fault.assertion->condition;
    finding.facts["assertion_count"] = static_cast<std::int64_t>(count);
    if (count > 1) finding.evidence.push_back(sentence("log.repeated", {{"count", std::to_string(count)}}));
}

// The fault's own traceback, or else that of the first error that it brought on in the same process.
const Sign& sign_with_site(const Finding& finding, const Sign& fault, const Story& story) {
    const std::optional<int> rank = finding.origin.rank;
    const auto has_site = [&](const Sign& sign) {
        const Message& other = *sign.message;
        const bool is_other_rank = other.rank && rank && rank != other.rank;
        return other.site.user && sign.is_failure() && !is_other_rank;
    };
    const auto found = std::ranges::find_if(story.signs, has_site);
    return fault.message->site.user || found == story.signs.end() ? fault : *found;
}

// A tool that saw the fault gives the kernel's own line, if it was compiled with them.
void place_in_kernel(Finding& finding, const Message& message) {
    finding.origin.exact = !finding.origin.kernel.empty();
    if (!message.values.contains("source_line")) return;
    finding.origin.site.user = {.function = finding.origin.kernel,
                                .file = message.values.at("source_file"),
                                .line = small_number(message.values.at("source_line"))};
    finding.origin.only_surfaced = false;
}

void place(Finding& finding, const Sign& fault, const Story& story) {
    const Sign& source = sign_with_site(finding, fault, story);
    const bool is_in_kernel = source.message->assertion.has_value();
    const bool is_late = surfaces_late(fault) || surfaces_late(source);
    const bool is_echo = is_late || source.is_about_peer() ||
                         (source.meaning.role != Role::error && source.meaning.confidence == Confidence::possible);
    Origin& origin = finding.origin;
    origin.site = source.message->site;
    // The check in a kernel's own file is nearer to its launch than Python's frame is.
    if (const std::vector<Frame> named = std::exchange(origin.site.native, {}); !named.empty() && is_late) {
        origin.site.user = named.front();
        origin.site.library.reset();
    }
    origin.kernel = kernel_of(*fault.message);
    origin.only_surfaced = origin.site.user && is_echo && !is_in_kernel;
    origin.exact = !origin.only_surfaced && (origin.site.user || !origin.kernel.empty());
    if (fault.message->rule->is_in_kernel) place_in_kernel(finding, *fault.message);
}

// Another message may prove what the fault's own only suggests.
void corroborate(Finding& finding, const Sign& fault, const Story& story) {
    const auto proves = [&](const Sign& sign) {
        return sign.cause() == finding.cause && sign.meaning.confidence == Confidence::certain;
    };
    const auto proof = std::ranges::find_if(story.signs, proves);
    if (proves(fault) || proof == story.signs.end()) return;
    finding.confidence = Confidence::certain;
    quote(finding, *proof->message);
}

// What the rules of the fault, and of the errors that only repeat it, have read around them.
void add_details(Finding& finding, const Sign& fault, const Story& story) {
    for (const Sign& sign : story.signs) {
        const Message& message = *sign.message;
        const bool tells_more = sign.meaning.role == Role::wrapper && message.rule != fault.message->rule &&
                                surfaces_late(sign) && surfaces_late(fault);
        if (&message != fault.message && !tells_more) continue;
        for (const std::string& pattern : message.rule->tells) {
            const std::optional<std::string> line = filled(pattern, values_of(message));
            if (line && std::ranges::count(finding.evidence, *line) == 0) finding.evidence.push_back(*line);
        }
    }
}

Consequence consequence_of(const Sign& sign, const Sign& fault) {
    const Message& message = *sign.message;
    Consequence consequence{message.call.empty() ? sentence("log.some_call") : message.call,
                            message.status.value_or(Status{.name = sentence("log.quoted", {{"text", message.quote}})}),
                            message.site.user, "", line_of(message)};
    if (message.rank && message.rank != fault.message->rank)
        consequence.remark += ", rank " + std::to_string(*message.rank);
    if (contains(consequence.status.name, "ALLOC_FAILED") && surfaces_late(fault))
        consequence.remark += "; " + sentence("not_memory");
    return consequence;
}

void list_consequences(Finding& finding, const Sign& fault, const Story& story) {
    std::vector<const Message*> listed;
    std::set<std::string> kinds;
    for (const Sign& sign : story.signs) {
        const Message& message = *sign.message;
        const auto is_there = [&](const Message* one) { return is_same_line(*one, message); };
        if (!sign.is_failure() || message.assertion || listed.size() == most_consequences) continue;
        if (!message.status && (sign.cause() == fault.cause() || sign.meaning.role == Role::wrapper)) continue;
        // An error of another kind before the fault was survived, or has a cause of its own.
        const bool is_apart = message.position < fault.message->position && sign.meaning.role == Role::error &&
                              !surfaces_late(sign) && surfaces_late(fault) &&
                              may_be_same_process(message.rank, fault.message->rank);
        const std::string kind = kind_of(sign);
        if (std::ranges::any_of(listed, is_there) || !kinds.insert(kind).second) continue;
        listed.push_back(&message);
        if (is_there(fault.message) && (!message.status || message.call.empty())) continue;  // it is quoted
        if (is_apart) {
            finding.evidence.push_back(sentence("log.earlier_error", {{"line", line_of(message)}, {"kind", kind}}));
        } else {
            finding.consequences.push_back(consequence_of(sign, fault));
        }
    }
}

bool is_judged_by_figures(const Sign& fault) { return fault.message->memory && fault.cause() == "out-of-memory"; }

std::vector<Finding> rank_causes(const Sign& fault, const Evidence& evidence) {
    const Message& message = *fault.message;
    if (is_judged_by_figures(fault)) return weigh_memory_figures(*message.memory);
    Meaning meaning = fault.meaning;
    if (meaning.role == Role::symptom && !message.assertion && build_cannot_know_gpu(evidence)) {
        std::erase(meaning.causes, "missing-arch");
        meaning.causes.insert(meaning.causes.begin(), "missing-arch");
        meaning = {.causes = meaning.causes, .decide = meaning.decide};
    }
    return candidates_of(meaning, values_of(message));
}

std::vector<Finding> explain(const Sign& fault, const Story& story, const Evidence& evidence) {
    const Output& output = *evidence.output;
    std::vector<Finding> findings = rank_causes(fault, evidence);
    for (Finding& other : std::span(findings).subspan(1))
        other.evidence.push_back(sentence("log.also_fits", {{"line", line_of(*fault.message)}}));
    Finding& first = findings.front();
    quote(first, *fault.message);
    std::ranges::rotate(first.evidence, first.evidence.end() - 1);
    if (!fault.message->memory && fault.message->rule->name != diagnosis_rule) corroborate(first, fault, story);
    add_details(first, fault, story);
    if (fault.message->assertion) fold_assertions(first, *fault.message, story);
    const bool is_settled = describe_setting(first, evidence);
    if (catalogue().causes.at(first.cause).turns_on_visible_devices) cite(first, output, {"visible_devices"});
    if (is_settled || (first.confidence == Confidence::certain && !is_judged_by_figures(fault))) findings.resize(1);
    const bool is_told = fault.meaning.role == Role::error && !fault.meaning.says.empty();
    const bool is_open =
        findings.size() > 1 && !is_told && fault.meaning.decide.empty() && !is_judged_by_figures(fault);
    const bool lacks_place = surfaces_late(fault) && !fault.message->rule->is_in_kernel;
    if (fault.may_have_been_survived) {
        first.confidence = Confidence::possible;
        first.evidence.push_back(sentence("blame.progress_follows"));
    }
    add_facts(first, *fault.message);
    name_rank(first, fault, story, output.ranks);
    place(first, fault, story);
    list_consequences(first, fault, story);
    if (output.is_given_log)
        add_next_step(findings, {is_open && !fault.message->rule->is_in_kernel, lacks_place}, output);
    return findings;
}

// The first diagnosis that cudiag printed in the text, unless one of them agrees with what was read from it.
std::optional<Sign> overruling_diagnosis(const Story& story, const std::vector<Finding>& read) {
    std::optional<Sign> first;
    for (const Message* message : story.messages) {
        const std::optional<Sign> printed = diagnosis_in(*message);
        if (printed && !read.empty() && printed->cause() == read.front().cause) return std::nullopt;
        if (!first) first = printed;
    }
    return first;
}

// Those that lack a value are left out.
void replace_fixes(Finding& finding, const std::vector<std::string>& fixes, const Values& values) {
    const auto& sentences = catalogue().causes.at(finding.cause).sentences;
    Finding own;
    for (const std::string& fix : fixes) {
        const bool is_key = sentences.contains(fix);
        const std::optional<std::string> words = filled(is_key ? sentences.at(fix) : fix, values);
        if (words) own.fixes.push_back(*words);
        if (words && is_key) own.wording[*words] = {fix, values};
    }
    if (own.fixes.empty()) return;
    finding.fixes = std::move(own.fixes);
    finding.wording = std::move(own.wording);
}

}  // namespace

std::vector<Finding> candidates_of(const Meaning& meaning, const Values& values) {
    std::vector<Finding> findings;
    for (const std::string& cause : meaning.causes | std::views::take(most_candidates)) {
        findings.push_back(findings.empty() ? plain_finding(cause, meaning.confidence, values)
                                            : plain_finding(cause, Confidence::possible));
    }
    if (findings.empty()) return findings;
    Finding& first = findings.front();
    first.summary = filled(meaning.says, values).value_or(first.summary);
    if (const auto why = filled(meaning.why, values)) first.evidence.push_back(*why);
    if (!meaning.fixes.empty()) replace_fixes(first, meaning.fixes, values);
    if (!meaning.decide.empty()) first.fixes.push_back(meaning.decide);
    return findings;
}

std::vector<Finding> analyze_output(const Evidence& evidence) {
    const Output& output = *evidence.output;
    std::map<std::string, std::vector<const Message*>> by_file;
    for (const Message& message : output.messages) by_file[message.file].push_back(&message);
    const Story whole(output);
    const Sign* fault = first_fault(whole, output.is_given_log);
    std::vector<Finding> findings = fault != nullptr ? explain(*fault, whole, evidence) : std::vector<Finding>();
    const std::optional<Sign> printed = output.is_given_log ? overruling_diagnosis(whole, findings) : std::nullopt;
    if (printed) {
        fault = &*printed;
        findings = explain(*fault, whole, evidence);
    }
    if (fault == nullptr) return {};

    // Files are taken as one job's, but an error that the fault cannot account for is a problem of its own.
    for (const auto& [file, messages] : by_file) {
        if (file == fault->message->file) continue;
        const Story story(messages, output);
        const Sign* own = first_fault(story, output.is_given_log);
        if (own == nullptr || own->meaning.role != Role::error) continue;
        const bool follows = accounts_for(*fault, *own) && (surfaces_late(*own) || !surfaces_late(*fault));
        Finding finding = explain(*own, story, evidence).front();
        const auto is_known = [&](const Finding& known) { return known.cause == finding.cause; };
        if (!follows && own->cause() != fault->cause() && std::ranges::none_of(findings, is_known))
            findings.push_back(std::move(finding));
    }
    std::ranges::stable_sort(findings.begin() + 1, findings.end(), {}, &Finding::confidence);
    return findings;
}

}  // namespace cudiag

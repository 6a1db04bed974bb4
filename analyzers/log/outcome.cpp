#include "analyzers/log/outcome.hpp"

#include <algorithm>
#include <set>

#include "analyzers/common/draft.hpp"
#include "analyzers/log/story.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_told = 3;

// The most telling first: an outside cause, then the last exception, then what any failure leaves behind.
std::vector<const Message*> last_words(const Story& story, const Output& output) {
    std::vector<const Message*> all(story.exceptions.rbegin(), story.exceptions.rend());
    all.insert(all.end(), story.endings.begin(), story.endings.end());
    std::erase_if(all, [&](const Message* one) {
        const bool may_be_caught = one->values.contains("exception");
        return (may_be_caught && one->clues.contains(warned_clue)) ||
               (work_follows(*one, output) && one->rule->meaning.confidence != Confidence::certain);
    });
    std::ranges::stable_sort(all, {}, [](const Message* one) {
        return std::pair(one->rule->name == finish_rule, one->rule->meaning.confidence);
    });
    return all;
}

std::string ending_in(const Message& message) {
    return filled(message.rule->meaning.says, message.values).value_or("");
}

std::string quoted(const Message& message) { return line_of(message) + ": " + message.quote; }

void describe_endings(Report& report, const Story& story, const Output& output) {
    report.verdict = sentence(story.survived.empty() ? "log.no_failure" : "log.no_fatal_failure");
    const std::vector<const Message*> words = last_words(story, output);
    if (words.empty()) return;
    const Message& first = *words.front();
    report.verdict += "; " + ending_in(first) + (first.rank ? " (rank " + std::to_string(*first.rank) + ")" : "");
    if (first.rule->name == finish_rule) return;
    report.notes.push_back(quoted(first));
    std::ranges::copy(first.rule->meaning.fixes, std::back_inserter(report.notes));

    std::set<std::optional<int>> ranks{first.rank, std::nullopt};
    std::set<std::string> told{ending_in(first)};
    for (const Message* other : words) {
        if (told.size() < most_told && ranks.insert(other->rank).second && told.insert(ending_in(*other)).second)
            report.notes.push_back(sentence("log.other_rank_ended", {{"rank", std::to_string(other->rank.value_or(0))},
                                                                     {"quote", quoted(*other)}}));
    }
}

}  // namespace

void describe_outcome(Report& report, const Output& output) {
    const Story story(output);
    if (report.findings.empty()) describe_endings(report, story, output);
    std::set<std::string> causes;
    for (const Sign& sign : story.survived) {
        if (causes.size() == most_told || !causes.insert(sign.cause()).second) continue;
        const bool is_warning = sign.meaning.role == Role::warning;
        report.notes.push_back(
            sentence(is_warning ? "log.warned" : "blame.survived",
                     {{"line", line_of(*sign.message)}, {"kind", kind_of(sign)}, {"quote", sign.message->quote}}));
    }
}

}  // namespace cudiag

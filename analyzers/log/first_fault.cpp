#include "analyzers/log/first_fault.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include "analyzers/common/draft.hpp"
#include "analyzers/job/ranks.hpp"
#include "analyzers/job/waits.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool is_vague(const Sign& sign) { return sign.meaning.role == Role::symptom || sign.meaning.role == Role::wrapper; }

bool has_figures(const Sign& sign) { return sign.message->memory && sign.message->memory->total; }

// Whether it picks one of the other's candidates, or says the same with more detail.
bool is_more_precise(const Sign& sign, const Sign& other) {
    if (other.cause() == "unknown" && sign.meaning.role == Role::warning) return true;
    if (!other.has_candidate(sign.cause())) return false;
    if (is_vague(sign))
        return is_vague(other) && sign.meaning.confidence < other.meaning.confidence &&
               sign.meaning.role <= other.meaning.role;
    if (is_vague(other)) return true;
    if (sign.meaning.role == Role::hint) return false;
    if (sign.cause() == other.cause() && has_figures(sign) != has_figures(other)) return has_figures(sign);
    return sign.meaning.confidence < other.meaning.confidence;
}

// One that names a cause comes before one that does not, and one that was only a warning comes last.
const Sign* first_with(const Story& story, Role role) {
    const auto doubt = [&](const Sign& sign) {
        return std::tuple(sign.meaning.role != role, sign.message->clues.contains(warned_clue),
                          sign.cause() == "unknown");
    };
    const auto found = std::ranges::min_element(story.signs, {}, doubt);
    return found != story.signs.end() && found->meaning.role == role ? &*found : nullptr;
}

constexpr std::size_t most_ranks_listed = 8;

std::optional<std::int64_t> value_of(const Message& message, const std::string& name) {
    return parse_integer(text_named(message.values, name));
}

const Message* first_giving(const Story& story, const std::string& name) {
    const auto found =
        std::ranges::find_if(story.messages, [&](const Message* one) { return value_of(*one, name).has_value(); });
    return found != story.messages.end() ? *found : nullptr;
}

std::string rank_numbers(const std::set<int>& ranks) {
    std::vector<std::string> words;
    for (const int rank : ranks | std::views::take(most_ranks_listed)) words.push_back(std::to_string(rank));
    if (ranks.size() > most_ranks_listed) words.emplace_back("...");
    return (ranks.size() == 1 ? "rank " : "ranks ") + join(words);
}

void blame(Finding& finding, std::int64_t rank, const char* reason, const Message* source) {
    finding.origin.rank = static_cast<int>(std::clamp<std::int64_t>(rank, 0, INT32_MAX));
    if (source != nullptr) quote(finding, *source);
    finding.evidence.push_back(sentence(reason, {{"rank", std::to_string(rank)}}));
}

void blame_those_behind(Finding& finding, const Story& story, std::vector<Member> counted) {
    Members job;
    for (Member& member : counted) {
        // A rank prints its counts when it gives up waiting in its last collective.
        for (Communicator& one : member.job.communicators) one.latest = {{.number = one.enqueued}};
        job.push_back(&member);
    }
    const std::vector<Wait> waits = find_waits(job);
    if (waits.empty() || waits.front().kind != Wait::Kind::behind) return;
    const Members behind = members_of(waits.front().culprits);
    finding.origin.rank = behind.front()->rank;
    for (const Message* message : story.messages) {
        if (message->position == behind.front()->printed_at && value_of(*message, "enqueued")) quote(finding, *message);
    }
    const std::vector<int> ranks = ranks_of(behind);
    finding.evidence.push_back(sentence("log.rank_behind", {{"ranks", rank_numbers({ranks.begin(), ranks.end()})}}));
}

void blame_by_message(Finding& finding, const std::set<int>& waiting, const Story& story) {
    const std::vector<const Message*>& exceptions = story.exceptions;
    const auto raised = std::ranges::find_if(
        exceptions, [&](const Message* exception) { return exception->rank && !waiting.contains(*exception->rank); });
    if (const Message* named = first_giving(story, "absent_rank")) {
        blame(finding, *value_of(*named, "absent_rank"), "log.rank_absent", named);
    } else if (raised != exceptions.end()) {
        blame(finding, *(*raised)->rank, "log.rank_raised", *raised);
    }
    // A launcher ends the other ranks when one fails, but not in these ways.
    for (const Message* ending : story.endings) {
        if (ending->rule->meaning.explains.empty() || finding.origin.rank) continue;
        quote(finding, *ending);
        finding.evidence.push_back(ending->rule->meaning.says);
        finding.fixes.insert(finding.fixes.begin(), ending->rule->meaning.fixes.begin(),
                             ending->rule->meaning.fixes.end());
        return;
    }
}

// The ranks that report a timeout are its victims.
void name_absent_rank(Finding& finding, const Sign& fault, const Story& story, const std::vector<Member>& counted) {
    std::set<int> waiting;
    for (const Sign& sign : story.signs) {
        if (sign.cause() == fault.cause() && sign.message->rank) waiting.insert(*sign.message->rank);
    }
    if (!waiting.empty()) finding.evidence.push_back(sentence("log.ranks_waited", {{"ranks", rank_numbers(waiting)}}));
    blame_by_message(finding, waiting, story);
    if (!finding.origin.rank) blame_those_behind(finding, story, counted);
    if (finding.origin.rank || waiting.empty()) return;

    const Message* world = first_giving(story, "world_size");
    const std::int64_t size =
        std::max<std::int64_t>(world != nullptr ? *value_of(*world, "world_size") : 0, *waiting.rbegin() + 1);
    // An excerpt can lack any rank's lines, so only a single gap among several ranks says something.
    if (size != static_cast<std::int64_t>(waiting.size()) + 1 || (world == nullptr && size < 3)) return;
    int silent = 0;
    while (waiting.contains(silent)) ++silent;
    blame(finding, silent, "log.rank_silent", world);
}

// An assertion's line has no rank, but the error that it causes has.
bool is_same_failure(const Sign& sign, const Sign& fault) {
    return sign.cause() == fault.cause() || (fault.message->assertion && is_kernel_fault(*sign.message));
}

Member speaker_of(const Message& message, const std::vector<Member>& counted) {
    const auto known = std::ranges::find(counted, message.rank, &Member::rank);
    return {.host = message.host,
            .rank = message.rank,
            .job = known != counted.end() ? known->job : Job(),
            .printed_at = message.position};
}

}  // namespace

bool accounts_for(const Sign& sign, const Sign& other) {
    if (sign.explains(other) != other.explains(sign)) return sign.explains(other);
    return is_more_precise(sign, other);
}

const Sign* first_fault(const Story& story, bool is_given_log) {
    const bool was_survived = ended_otherwise(story) && std::ranges::none_of(story.signs, surfaces_late);
    if (was_survived && !is_given_log) return nullptr;

    const Sign* fault = nullptr;
    for (const Role role : {Role::error, Role::symptom, Role::wrapper}) {
        if (fault == nullptr) fault = first_with(story, role);
    }
    if (fault == nullptr && is_given_log) fault = first_with(story, Role::warning);
    if (fault == nullptr) return nullptr;
    // Hints go last, so that a hint never keeps a warning from being heard.
    for (const bool hints : {false, true}) {
        for (const Sign& sign : story.signs) {
            if ((sign.meaning.role == Role::hint) == hints && accounts_for(sign, *fault)) fault = &sign;
        }
    }
    return fault;
}

void name_rank(Finding& finding, const Sign& fault, const Story& story, const std::vector<Member>& counted) {
    if (fault.cause() == "collective-timeout") {
        name_absent_rank(finding, fault, story, counted);
        return;
    }
    Member who = speaker_of(*fault.message, counted);
    std::set<int> alike;
    for (const Sign& sign : story.signs) {
        if (!sign.message->rank || !is_same_failure(sign, fault) || sign.meaning.role == Role::hint) continue;
        alike.insert(*sign.message->rank);
        if (fault.message->rank && accounts_for(fault, sign)) continue;
        if (Member other = speaker_of(*sign.message, counted); !who.rank || failed_sooner(other, who))
            who = std::move(other);
    }
    finding.origin.host = who.host;
    if (who.rank) {
        finding.origin.rank = who.rank;
        alike.erase(*who.rank);
        if (!alike.empty()) finding.evidence.push_back(sentence("log.ranks_alike", {{"ranks", rank_numbers(alike)}}));
    } else if (const Message* launcher = first_giving(story, "failed_rank")) {
        blame(finding, *value_of(*launcher, "failed_rank"), "log.rank_by_launcher", launcher);
    }
}

}  // namespace cudiag

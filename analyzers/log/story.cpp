#include "analyzers/log/story.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "analyzers/blame/calls.hpp"
#include "analyzers/collectives/collectives.hpp"
#include "analyzers/log/rules.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::uint64_t most_buffered = 64 << 10;  // of earlier steps, which dying ranks may write late
constexpr std::uint64_t flood = 64;                // more repeats than a node has ranks

bool is_later(const Message& other, const Message& message, std::uint64_t than) {
    return other.file == message.file && may_be_same_process(other.rank, message.rank) && other.last_position > than &&
           other.line != message.line;
}

// A peer's timeout or lost connection may be all that follows from an error, however much later.
bool stands_alone(const Sign& sign) {
    const std::optional<Status>& status = sign.message->status;
    return sign.meaning.role <= Role::symptom && !sign.is_about_peer() && !sign.message->clues.contains(warned_clue) &&
           !(status && may_be_caused_by_peer(status->name));
}

bool is_warning(const Sign& sign) {
    return sign.meaning.role == Role::warning || (sign.message->clues.contains(warned_clue) && !surfaces_late(sign));
}

// Words about the GPU, with no status, that nobody raised. Libraries print many such as they choose what to use.
bool is_remark(const Sign& sign) {
    const Message& message = *sign.message;
    return !message.status && !message.memory && !message.clues.contains(raised_clue) &&
           sign.meaning.confidence != Confidence::certain && sign.cause() != "collective-timeout" &&
           sign.cause() != "hardware-fault";
}

bool may_lead_to(const Sign& sign, const Sign& later) {
    if (later.meaning.role != Role::error && !surfaces_late(later)) return true;
    if (sign.explains(later) || later.has_candidate(sign.cause())) return true;
    if (!sign.has_candidate("out-of-memory") || sign.meaning.role != Role::error) return !is_remark(sign);
    // An allocator that raises an exception leaves no null pointer behind.
    const bool was_raised = sign.message->memory && (sign.message->memory->total || !sign.message->site.python.empty());
    if (surfaces_late(later)) return !later.message->assertion && later.cause() == "illegal-address" && !was_raised;
    return later.has_candidate("out-of-memory") || later.cause() == "capture-violation" ||
           later.cause() == "bad-api-argument" || later.cause() == "bad-library-argument";
}

// The first few lines of progress by the message's process, between two positions.
std::vector<std::uint64_t> progress_between(const Message& message, std::uint64_t from, std::uint64_t to,
                                            const Output& output) {
    std::vector<std::uint64_t> positions;
    for (const ProgressLine& one : output.progress) {
        if (one.file == message.file && one.position > from && one.position < to &&
            may_be_same_process(one.rank, message.rank))
            positions.push_back(one.position);
        if (positions.size() == steady_progress) break;
    }
    return positions;
}

// A signal or an exit status may be the last of any failure.
bool needs_no_failure(const Message& ending) {
    return ending.rule->name == finish_rule || ending.rule->meaning.confidence == Confidence::certain;
}

// What the text shows of the program going on after a sign.
struct GoingOn {
    GoingOn(const Message& message, const Output& output)
        : progress(progress_between(message, message.last_position, UINT64_MAX, output)),
          is_steady(progress.size() == steady_progress),
          says_so(message.clues.contains(handled_clue) || message.clues.contains(going_on_clue)),
          recurs(!progress_between(message, message.position, message.last_position, output).empty()),
          at(is_steady ? progress.back() : message.last_position) {}

    std::vector<std::uint64_t> progress;
    bool is_steady, says_so, recurs;
    std::uint64_t at;
};

bool is_separate_later_failure(const Sign& other, const Sign& sign, const GoingOn& going_on) {
    const Message& message = *sign.message;
    const Message& later = *other.message;
    if (message.count >= flood && surfaces_late(other) && is_later(later, message, message.position)) return true;
    const bool outlasts_buffers = going_on.at - message.last_position > most_buffered;
    if (other.is_about_peer() && outlasts_buffers) return is_later(later, message, going_on.at);
    if (!stands_alone(other) || !is_later(later, message, going_on.at)) return false;
    if (going_on.is_steady) return true;
    if (later.position < going_on.at) return false;
    if (going_on.says_so) return surfaces_late(other) || !later.clues.contains(going_on_clue);
    const bool is_other_kind = other.cause() != sign.cause() && !sign.explains(other);
    if (is_other_kind && (going_on.recurs || (message.count >= flood && other.meaning.role == Role::error)))
        return true;
    return !may_lead_to(sign, other) && (later.clues.contains(raised_clue) || surfaces_late(other));
}

// A text shows no work, only words about it, and several processes may write to it. So it takes two signs of going on.
Aftermath aftermath_of(const Sign& sign, const Story& story, const Output& output) {
    const Message& message = *sign.message;
    const GoingOn going_on(message, output);
    const bool is_steady = going_on.is_steady, says_so = going_on.says_so, has_progress = !going_on.progress.empty();
    const auto is_later_failure = [&](const Sign& other) { return is_separate_later_failure(other, sign, going_on); };
    const auto follows = [&](const Message* other) { return is_later(*other, message, going_on.at); };
    const auto ends_it = [&](const Message* ending) { return needs_no_failure(*ending) && follows(ending); };
    const bool shows_going_on = says_so || is_steady || (is_remark(sign) && has_progress);
    return {.context_died = surfaces_late(sign),
            .work_followed = message.clues.contains(survived_clue) || (says_so && has_progress) ||
                             (is_steady && is_remark(sign)) || std::ranges::any_of(story.signs, is_later_failure),
            .ended_otherwise = (shows_going_on && std::ranges::any_of(story.exceptions, follows)) ||
                               (is_steady && std::ranges::any_of(story.endings, ends_it)),
            .ended_badly = true,
            .may_have_been_handled = is_steady};
}

// A warning or a hint tells of a state, such as a build that does not fit the GPU, which may account for a failure
// until work shows that it does no harm. Bad data and a full GPU strike at any time.
bool was_outlived(const Sign& sign, const Story& story, const Output& output) {
    const Message& message = *sign.message;
    const auto failure =
        std::ranges::find_if(story.signs, [](const Sign& one) { return one.is_failure() && !is_warning(one); });
    if (failure != story.signs.end()) {
        const bool is_lasting = catalogue().causes.at(sign.cause()).bad_values != Cause::BadValues::none ||
                                sign.cause() == "memory-held-elsewhere";
        const std::uint64_t failed_at = failure->message->position;
        return !is_lasting &&
               progress_between(message, message.last_position, failed_at, output).size() == steady_progress;
    }
    const auto follows = [&](const Message* other) { return other->last_position > message.last_position; };
    const auto ends_it = [&](const Message* ending) { return needs_no_failure(*ending) && follows(ending); };
    if (std::ranges::any_of(story.exceptions, follows)) return true;
    // With a GPU that is there and cannot start, the work that follows is the CPU's, which nobody wanted.
    const bool gpu_is_unusable = sign.cause().starts_with("driver-") && sign.cause() != "driver-missing";
    return !gpu_is_unusable && (work_follows(message, output) || std::ranges::any_of(story.endings, ends_it));
}

// When one process is ended from outside, or by an error of its own, its peers lose it and CUDA is torn down.
bool follows_from_ending(const Sign& sign, const Story& story, const Output& output) {
    const Message& message = *sign.message;
    const bool is_echo = sign.cause() == "network-failure" ||
                         (sign.meaning.role == Role::wrapper &&
                          (sign.is_about_peer() || sign.cause() == "call-after-shutdown" || sign.cause() == "unknown"));
    const auto came_first = [&](const Message* other) {
        return other->file == message.file && other->position < message.position && !work_follows(*other, output);
    };
    const auto ended_it = [&](const Message* ending) {
        const Meaning& meaning = ending->rule->meaning;
        return Sign{ending, meaning}.explains(sign) ||
               (meaning.confidence == Confidence::certain && came_first(ending));
    };
    const auto ended_peer = [&](const Message* raised) {
        return !may_be_same_process(raised->rank, message.rank) && came_first(raised);
    };
    return is_echo &&
           (std::ranges::any_of(story.endings, ended_it) || std::ranges::any_of(story.exceptions, ended_peer));
}

std::vector<const Message*> pointers_to(const std::vector<Message>& messages) {
    std::vector<const Message*> all;
    all.reserve(messages.size());
    for (const Message& message : messages) all.push_back(&message);
    return all;
}

}  // namespace

Story::Story(const Output& output) : Story(pointers_to(output.messages), output) {}

Story::Story(std::vector<const Message*> all, const Output& output)
    : messages(std::move(all)), signs(signs_in(messages, output.setting)) {
    for (const Message* message : messages) {
        const auto is_its_text = [&](const Sign& sign) {
            return sign.message->file == message->file && sign.message->line == message->line &&
                   sign.message->position >= message->position;
        };
        const Role role = message->rule->meaning.role;
        if (role == Role::ending) endings.push_back(message);
        if (role == Role::exception && !message->clues.contains(warned_clue) &&
            std::ranges::none_of(signs, is_its_text))
            exceptions.push_back(message);
    }
    std::vector<Sign> kept;
    for (Sign sign : signs) {
        const bool is_event = (sign.is_failure() && !is_warning(sign) && xid_in(*sign.message) == 0) ||
                              sign.message->clues.contains(handled_clue);
        const Verdict verdict = is_event ? verdict_on(aftermath_of(sign, *this, output)) : Verdict::last_before_end;
        sign.may_have_been_survived = verdict == Verdict::possible;
        if (!follows_from_ending(sign, *this, output))
            (is_innocent(verdict) ? survived : kept).push_back(std::move(sign));
    }
    signs = std::exchange(kept, {});
    for (const Sign& sign : signs) {
        const bool is_hint = sign.meaning.role == Role::hint;
        if ((!is_hint && !is_warning(sign)) || !was_outlived(sign, *this, output)) {
            kept.push_back(sign);
        } else if (!is_hint) {
            survived.push_back(sign);
        }
    }
    signs = std::move(kept);
}

bool work_follows(const Message& message, const Output& output) {
    return progress_between(message, message.last_position, UINT64_MAX, output).size() == steady_progress;
}

void mark_survived_messages(const Evidence& process, Output& text) {
    const std::vector<BlamedCall> blamed = blamed_calls(process);
    std::set<std::string> causes;
    for (const FailedCall& call : process.failures) {
        const std::vector<std::string> own = meaning_of(call.status).causes;
        if (!own.empty() && std::ranges::count(blamed, &call, &BlamedCall::call) == 0) causes.insert(own.front());
    }
    const bool has_exited_by_choice =
        !process.process.exceptions.empty() && process.process.exceptions[0].starts_with("SystemExit");
    const bool ends_in_exception = text.final_error_is_exception && !has_exited_by_choice;
    for (Message& message : text.messages) {
        // A framework may raise the same error with no failed call, and so may a process that left no record.
        const bool is_final = ends_in_exception && message.last_position >= text.final_position;
        for (const Sign& sign : signs_in({&message}, text.setting)) {
            if (!is_final && causes.contains(sign.cause())) message.clues[survived_clue];
        }
    }
}

bool ended_otherwise(const Story& story) {
    std::uint64_t last_sign = 0;
    for (const Sign& sign : story.signs) last_sign = std::max(last_sign, sign.message->last_position);
    return std::ranges::any_of(story.exceptions,
                               [&](const Message* exception) { return exception->last_position > last_sign; });
}

}  // namespace cudiag

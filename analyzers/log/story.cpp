#include "analyzers/log/story.hpp"

#include <algorithm>
#include <set>

#include "analyzers/blame/calls.hpp"
#include "analyzers/collectives/collectives.hpp"
#include "analyzers/log/rules.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool is_later(const Message& other, const Message& message, std::uint64_t than) {
    return other.file == message.file && may_be_same_process(other.rank, message.rank) && other.last_position > than &&
           other.line != message.line;
}

// A peer's timeout or lost connection may be all that follows from an error, however much later.
bool stands_alone(const Sign& sign) {
    const std::optional<Status>& status = sign.message->status;
    return sign.meaning.role <= Role::symptom && sign.cause() != "collective-timeout" &&
           !(status && may_be_caused_by_peer(status->name));
}

std::vector<std::uint64_t> progress_after(const Message& message, const Output& output) {
    std::vector<std::uint64_t> positions;
    for (const ProgressLine& one : output.progress) {
        if (one.file == message.file && one.position > message.last_position &&
            may_be_same_process(one.rank, message.rank))
            positions.push_back(one.position);
        if (positions.size() == steady_progress) break;
    }
    return positions;
}

// A text shows no work, only words about it, and several processes may write to it. So it takes two signs of going on.
Aftermath aftermath_of(const Sign& sign, const Story& story, const std::vector<const Message*>& exceptions,
                       const Output& output) {
    const Message& message = *sign.message;
    const std::vector<std::uint64_t> progress = progress_after(message, output);
    const bool is_steady = progress.size() == steady_progress;
    const bool says_so = message.clues.contains(handled_clue) || message.clues.contains(going_on_clue);
    const std::uint64_t went_on_at = is_steady ? progress.back() : message.last_position;
    const auto is_later_failure = [&](const Sign& other) {
        const Message& later = *other.message;
        if (!stands_alone(other) || !is_later(later, message, went_on_at)) return false;
        if (is_steady) return true;
        // An allocator that raises an exception leaves no null pointer behind.
        const bool was_raised = message.memory && !message.site.python.empty() && later.rank == message.rank;
        return later.position > went_on_at &&
               (surfaces_late(other) ? says_so || was_raised : says_so && !later.clues.contains(going_on_clue));
    };
    const auto is_later_exception = [&](const Message* other) { return is_later(*other, message, went_on_at); };
    return {.context_died = surfaces_late(sign),
            .work_followed = message.clues.contains(survived_clue) || (says_so && !progress.empty()) ||
                             std::ranges::any_of(story.signs, is_later_failure),
            .ended_otherwise = (says_so || is_steady) && std::ranges::any_of(exceptions, is_later_exception),
            .ended_badly = true,
            .may_have_been_handled = is_steady};
}

}  // namespace

Story::Story(std::vector<const Message*> all, const Output& output)
    : messages(std::move(all)), signs(signs_in(messages)) {
    const std::vector<const Message*> exceptions = foreign_exceptions(*this);
    std::vector<Sign> kept;
    for (Sign sign : signs) {
        // A warning or a hint may tell of a lasting state, such as a build that does not fit the GPU.
        const bool is_event = (sign.meaning.role <= Role::wrapper && xid_in(*sign.message) == 0) ||
                              sign.message->clues.contains(handled_clue);
        const Verdict verdict =
            is_event ? verdict_on(aftermath_of(sign, *this, exceptions, output)) : Verdict::last_before_end;
        sign.may_have_been_survived = verdict == Verdict::possible;
        (is_innocent(verdict) ? survived : kept).push_back(std::move(sign));
    }
    signs = std::move(kept);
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
        for (const Sign& sign : signs_in({&message})) {
            if (!is_final && causes.contains(sign.cause())) message.clues[survived_clue];
        }
    }
}

std::vector<const Message*> foreign_exceptions(const Story& story) {
    std::vector<const Message*> exceptions;
    for (const Message* message : story.messages) {
        const auto is_its_text = [&](const Sign& sign) {
            return sign.message->file == message->file && sign.message->line == message->line &&
                   sign.message->position >= message->position;
        };
        if (message->rule->meaning.role == Role::exception && std::ranges::none_of(story.signs, is_its_text) &&
            std::ranges::none_of(story.survived, is_its_text))
            exceptions.push_back(message);
    }
    return exceptions;
}

bool ended_otherwise(const Story& story) {
    std::uint64_t last_sign = 0;
    for (const Sign& sign : story.signs) last_sign = std::max(last_sign, sign.message->last_position);
    return std::ranges::any_of(foreign_exceptions(story),
                               [&](const Message* exception) { return exception->last_position > last_sign; });
}

}  // namespace cudiag

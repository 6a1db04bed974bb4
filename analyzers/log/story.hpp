// The messages of one text, or of one job's texts, with the rule for blame applied to them.
#pragma once

#include <vector>

#include "analyzers/log/meanings.hpp"

namespace cudiag {

struct Story {
    Story(std::vector<const Message*> all, const Output& output);
    explicit Story(const Output& output);

    std::vector<const Message*> messages;
    std::vector<const Message*> exceptions;  // that no rule ties to CUDA
    std::vector<const Message*> endings;     // signals, a scheduler's limits, and words of success
    std::vector<Sign> signs;
    std::vector<Sign> survived;  // errors and warnings that the program got past, which are not among `signs`
};

// Marks the messages in `text` that only tell of calls which the record of `process` shows to be innocent.
void mark_survived_messages(const Evidence& process, Output& text);

// The program got past all that CUDA did, and then failed for a reason of its own.
bool ended_otherwise(const Story& story);

// Whether steady progress follows the message in its process.
bool work_follows(const Message& message, const Output& output);

inline bool may_be_same_process(std::optional<int> one, std::optional<int> other) {
    return !one || !other || one == other;
}

}  // namespace cudiag

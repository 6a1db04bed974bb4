// Which of a text's messages is the fault, which only follow from it, and which rank it is of.
#pragma once

#include <vector>

#include "analyzers/log/meanings.hpp"

namespace cudiag {

// The messages of one text, or of one job's texts.
struct Story {
    explicit Story(std::vector<const Message*> all) : messages(std::move(all)), signs(signs_in(messages)) {}

    std::vector<const Message*> messages;
    std::vector<Sign> signs;
};

// Null if CUDA did not fail. A program that cudiag ran itself is known to have failed, but not that CUDA is why.
const Sign* first_fault(const Story& story, bool is_given_log);

bool accounts_for(const Sign& sign, const Sign& other);

// Exceptions that no rule ties to CUDA.
std::vector<const Message*> foreign_exceptions(const Story& story);

// Sets the origin's rank and host, where the text gives them. `counted` are those that say how far they came.
void name_rank(Finding& finding, const Sign& fault, const Story& story, const std::vector<Member>& counted);

}  // namespace cudiag

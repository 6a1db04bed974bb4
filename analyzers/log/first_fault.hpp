// Which of a text's messages is the fault, which only follow from it, and which rank it is of.
#pragma once

#include <vector>

#include "analyzers/log/story.hpp"

namespace cudiag {

// Null if CUDA did not fail. A program that cudiag ran itself is known to have failed, but not that CUDA is why.
const Sign* first_fault(const Story& story, bool is_given_log);

bool accounts_for(const Sign& sign, const Sign& other);

// Sets the origin's rank and host, where the text gives them. `counted` are those that say how far they came.
void name_rank(Finding& finding, const Sign& fault, const Story& story, const std::vector<Member>& counted);

}  // namespace cudiag

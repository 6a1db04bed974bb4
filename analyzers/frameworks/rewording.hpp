// Puts a finding's fixes in the words of the framework that the program uses. Which fixes there are, and their order,
// is the business of the cause's own analyzer.
#pragma once

#include "analyzers/frameworks/situation.hpp"

namespace cudiag {

void reword_fixes(Finding& finding, const Evidence& evidence);

// All of them, one a line.
std::string sentences_of_frameworks();

}  // namespace cudiag

// Says why cudiag knows less than its mode promises, and which setting helps.
#pragma once

#include <span>

#include "analyzers/common/draft.hpp"

namespace cudiag {

// Each takes a draft that Culprit made, which has the limits that these sentences name.

// Why several launches are suspects.
void explain_doubt(Draft& draft, const Process& process, std::span<const Launch* const> suspects);

// What is missing of the one launch that is named, or how it was found.
void explain_gaps(Draft& draft, const Evidence& evidence, const Launch& launch);

// Why a kernel that checks its values is named without the bad one.
void explain_missing_value(Draft& draft, const Evidence& evidence, const Launch& launch);

}  // namespace cudiag

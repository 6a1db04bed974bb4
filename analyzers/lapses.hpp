// Says why cudiag knows less than its mode promises, and which setting helps.
#pragma once

#include <span>

#include "analyzers/draft.hpp"

namespace cudiag {

// Why several launches are suspects.
void explain_doubt(Draft& draft, const Process& process, std::span<const Launch* const> suspects);

// What is missing of the one launch that is named, or how it was found.
void explain_gaps(Draft& draft, const Evidence& evidence, const Launch& launch);

// Why a kernel that checks its values is named without the bad one.
void explain_missing_value(Draft& draft, const Evidence& evidence, const Launch& launch);

// What may have been going on that cudiag cannot see.
void explain_blind_spots(Draft& draft, const Evidence& evidence);

// Other programs' faults arrive there as this one's.
bool is_shared_through_mps(const Evidence& evidence);

}  // namespace cudiag

// Holds the sizes that a launch was given against its buffers.
#pragma once

#include "analyzers/common/draft.hpp"

namespace cudiag {

// True if an operand of the launch's matrix product reaches past its allocation, which the draft then says.
bool describe_product(Draft& draft, const Launch& launch);

// Only the kernel's code says what its numbers mean, so these are guesses and say so.
void suggest_sizes(Draft& draft, const Launch& launch);

}  // namespace cudiag

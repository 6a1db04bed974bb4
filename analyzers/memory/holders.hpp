// Who holds PyTorch's memory, whether that grew from step to step, and what follows for the fix.
#pragma once

#include "analyzers/common/draft.hpp"

namespace cudiag {

// What the allocator had given out when the request failed.
std::uint64_t whole_of(const MemoryCensus& census);

void describe_holders(Draft& draft, const MemoryCensus& census);

// From step to step.
bool has_grown(const MemoryCensus& census);

// Returns whether a smaller batch would be beside the point.
bool suggest_for_holders(Draft& draft, const MemoryCensus& census);

}  // namespace cudiag

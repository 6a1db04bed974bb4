// Faults other than assertions, and what a pointer's place in the map of allocations says about a failure.
#pragma once

#include "analyzers/common/draft.hpp"

namespace cudiag {

Finding analyze_kernel_fault(const Evidence& evidence);

// To the end of its allocation; 0 if that is not known.
std::uint64_t bytes_ahead(const PointerArgument& pointer);

// Sets the placeholders that describe a pointer and its allocation.
Draft& name_pointer(Draft& draft, const PointerArgument& pointer);

}  // namespace cudiag

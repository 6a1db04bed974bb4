// A kernel of torch.compile stands for several operations, at lines that no stack shows.
#pragma once

#include "cudiag/finding.hpp"

namespace cudiag {

// Those of a launch's operations whose check of indices may be the one that failed. `assertion` may be null.
std::vector<FusedOperation> failed_look_ups(const Launch& launch, const Assertion* assertion);

// The size that the failed check of a compiled kernel compared with.
std::optional<std::int64_t> compiled_limit(const Launch& launch, const Assertion* assertion);

// Moves the origin from the call of the compiled function to the operation, as far as that is known.
void place_in_compiled_code(Finding& finding);

}  // namespace cudiag

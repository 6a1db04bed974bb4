// The launch as a CUDA programmer would print it: which one, its grid and block, and its numbers.
#pragma once

#include "analyzers/common/draft.hpp"

namespace cudiag {

// Whether the reader chose its grid and its arguments, and a framework or a library did not.
bool is_users_kernel(const Launch& launch);

// Says nothing of a kernel that is not the user's. `count` is how many launches, from this one on, may be at fault.
void describe_launch(Draft& draft, const Launch& launch, std::uint64_t count);

}  // namespace cudiag

// The rule for blame, applied to the calls of a record.
#pragma once

#include <vector>

#include "analyzers/blame/rule.hpp"
#include "cudiag/evidence.hpp"

namespace cudiag {

// A launch, a copy, a fill or a product that was refused, and not done later either.
bool never_ran(const FailedCall& call);

struct BlamedCall {
    const FailedCall* call;
    Verdict verdict;
};

// Those that are not innocent, the likeliest first. After a fault, only work that had been refused before it.
std::vector<BlamedCall> blamed_calls(const Evidence& evidence);

// The failed allocation whose result is likely to be this null pointer, or a place within it; else null.
const FailedCall* allocation_behind(const Evidence& evidence, const PointerArgument& pointer, std::uint64_t position);

}  // namespace cudiag

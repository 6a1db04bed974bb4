// A failed allocation that nobody checked shows up later, as a null pointer.
#pragma once

#include <optional>

#include "cudiag/finding.hpp"

namespace cudiag {

struct NullUse {
    const FailedCall* allocation;
    std::string user, argument;
    Site site;
};

std::optional<NullUse> null_use_behind_fault(const Evidence& evidence);
std::optional<NullUse> null_use_in(const Evidence& evidence, const FailedCall& refused);

// Makes the finding about the allocation tell of `effect`, the finding about the pointer's use.
void add_null_use(Finding& finding, const NullUse& use, const Finding& effect);

}  // namespace cudiag

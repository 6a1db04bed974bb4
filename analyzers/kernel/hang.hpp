// A kernel that does not end.
#pragma once

#include "cudiag/finding.hpp"

namespace cudiag {

constexpr std::string_view hang_cause = "kernel-hang";

// For evidence that has a hang.
Finding analyze_hang(const Evidence& evidence);

// What can be said in place of a finding, if nobody saw when the process was killed.
std::string note_on_killed_wait(const Evidence& evidence);

}  // namespace cudiag

// What a status alone says.
#pragma once

#include <string>

#include "cudiag/finding.hpp"

namespace cudiag {

// `unknown` if nothing.
std::string cause_of_status(const Status& status);
Finding analyze_status(const FailedCall& call);

}  // namespace cudiag

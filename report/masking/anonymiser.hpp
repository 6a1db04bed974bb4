#pragma once

#include "report/masking/private_names.hpp"

namespace cudiag {

// Replaces home folders with ~, user names with USER, and hosts with host-1, host-2 and so on.
void anonymise(Report& report, PrivateNames names);

}  // namespace cudiag

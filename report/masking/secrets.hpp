// Masks tokens and passwords in a report, before it is stored or shown.
#pragma once

#include "cudiag/report.hpp"

namespace cudiag {

// A secret that is recognised in one text is masked in the others too. Turns each process's `arguments` into its
// `command`.
void mask_secrets(Report& report);

}  // namespace cudiag

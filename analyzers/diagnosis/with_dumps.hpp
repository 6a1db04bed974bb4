// One report on a job's GPU core dumps, and on its logs and flight records if there are any.
#pragma once

#include <span>

#include "cudiag/report.hpp"

namespace cudiag {

// Of what the logs in `rest` say, only what is proved and new follows a dump's finding.
Report diagnose_with_dumps(std::span<const Evidence> dumps, Evidence rest);

}  // namespace cudiag

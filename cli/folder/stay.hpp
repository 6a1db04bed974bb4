// The line that a command leaves in a site's spool, so that failures can be held against all jobs.
#pragma once

#include "cli/folder/run.hpp"

namespace cudiag {

// Each report is of one process. `command` is as a report would give it.
void note_stay(const Run& run, const Placement& placement, const std::string& command,
               const std::vector<Report>& reports);

}  // namespace cudiag

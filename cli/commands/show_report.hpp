// What the commands that print a report share.
#pragma once

#include "cli/commands/command.hpp"

namespace cudiag {

Option format_option();
Option check_option();

// These write the report to stdout with the site's advice, as those options ask, and return the command's exit status.
int show_report(Report report);
// For one that comes straight from the analyzers: masks its secrets, and says who wrote it.
int show_diagnosis(Report report);

}  // namespace cudiag

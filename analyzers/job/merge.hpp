// From the reports of many processes to the one that is shown, with what a site adds to it.
#pragma once

#include <functional>

#include "analyzers/job/tally.hpp"
#include "cudiag/report.hpp"
#include "cudiag/site_advice.hpp"

namespace cudiag {

// For findings, at least one, that only a command's text shows: gives them to the rank that they name. If that has no
// report, they go to `command`, which stands for the whole command and joins the others. Each report is of one process.
void attribute(std::vector<Finding> findings, Report command, std::vector<Report>& reports);

// Puts the original fault first, groups the ranks that ended alike, and compares the nodes. `reload` gives the
// report that was added under a number; only a few are read again, and only their processes are shown in full.
Report merge_reports(const Tally& tally, const std::function<Report(std::size_t)>& reload, const SiteAdvice& site);

Report merge_reports(const std::vector<Report>& reports, const SiteAdvice& site);

// Doing it twice adds nothing. A file that could not be used costs a note.
void add_site_advice(Report& report, const SiteAdvice& site);

}  // namespace cudiag

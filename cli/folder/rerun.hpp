// A run with no CUDA failure, in a folder that holds an earlier run's: that failure is kept, but is no longer current.
#pragma once

#include "cli/folder/folder.hpp"

namespace cudiag {

// Those of the processes, or else the one that the launcher gave.
std::vector<int> ranks_in(const std::vector<Report>& process_reports, const Placement& placement);

// For a run that has ended with no finding. `ranks` are those that it stands for; none, if it is a whole job.
// It makes no file where there was no report, and a folder that cannot be written stays as it is.
void supersede_earlier_runs(const ReportFolder& folder, const Run& run, const std::vector<int>& ranks);

// What `report` shows in place of the failure; nothing if the folder's own report is the latest word.
std::optional<Report> report_of_rerun_into(const ReportFolder& folder);
// The same for the latest of the default folders, after which a healthy run leaves none of its own.
std::optional<Report> report_of_rerun_after(const ReportFolder& latest);

}  // namespace cudiag

// What happens when a run has ended: its findings are stored, and shown on stderr once for the whole job.
#pragma once

#include <set>

#include "cli/folder/folder.hpp"

namespace cudiag {

// False, with nothing stored, if the reports show no failure. A folder that cannot be written costs one line,
// never the diagnosis. `shown` are the processes whose reports were announced early.
bool announce(const std::vector<Report>& process_reports, const ReportFolder& folder, const Run& run,
              const std::set<int>& shown);

// For a fault, while the run goes on.
// False if another process has shown the same.
bool announce_early(const Report& process_report, const ReportFolder& folder, const Run& run);

// Shows what only all ranks together tell, unless another rank has. False if the folder holds no finding.
bool sum_up(const ReportFolder& folder, const Run& run);

// For a rank that has stored its reports: the last one of a cohort sums up.
void sum_up_if_last(const ReportFolder& folder, const Run& run);

// CUDIAG_KEEP has this value beneath `cudiag run srun`, which sums up and then removes what is of no use.
constexpr const char* keep_for_run = "for-run";
bool is_keeping();

std::string shortened(const fs::path& path);

// Once for the job, from a rank that was stopped during a collective and cannot see the others.
void point_to_waiting_ranks(const ReportFolder& folder, const Run& run);

bool lacks_ranks(const Report& report);

}  // namespace cudiag

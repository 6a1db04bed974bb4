// The records on this machine that no `cudiag run` looks after, as under a bare preload. `wanted` is a report folder;
// if it is empty, the processes count that were started in the current folder.
#pragma once

#include "cli/folder/folder.hpp"

namespace cudiag {

// With links followed, so that two names of one place are equal.
fs::path resolved(const fs::path& path);

// A process that was killed has reported nothing. This moves the records of such into their report folders, and
// returns the reports that will not be found in a folder afterwards.
std::vector<Report> recover_killed_processes(const fs::path& wanted);

// Stores nothing, since nobody would take it back if the wait ended.
std::optional<Report> report_on_hanging_processes(const fs::path& wanted);

}  // namespace cudiag

// Why a process has no driver or no GPU, as far as the operating system and the scheduler tell.
#pragma once

#include <string>

#include "analyzers/common/draft.hpp"

namespace cudiag {

// Adds the evidence and the fix. False if nothing measured explains it.
bool explain_absence(Draft& draft, const Evidence& evidence);

// In a Slurm or PBS job that was given no GPU on this node.
bool is_job_without_gpu(const Evidence& evidence);

// Slurm's or PBS's; empty outside a job.
std::string job_id_of(const Process& process);

}  // namespace cudiag

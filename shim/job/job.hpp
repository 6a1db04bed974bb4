// What the rest of the shim calls to tie a process to its job.
#pragma once

#include "hooks/call.hpp"

namespace cudiag::shim {

// For NCCL's functions that make, use or end a communicator. Null for any other.
Handler job_handler_for(const Function& function);

// Puts the launcher's variables in the record.
void record_job_identity();

// After a failure has been stored, with no lock held.
void note_failure_in_job(Library library, bool is_nested);

void reset_job_after_fork();

}  // namespace cudiag::shim

// The command line, and the environment variables that bear on a CUDA failure.
#pragma once

namespace cudiag::shim {

// Puts their present values in the record.
void record_variables();

// The same for the launcher's variables, which tie the process to its job.
void record_job_identity();

}  // namespace cudiag::shim

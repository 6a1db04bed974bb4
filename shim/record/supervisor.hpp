// What a process and the `cudiag run` above it tell each other, through the run's marker file.
#pragma once

namespace cudiag::shim {

// Whether a live `cudiag run` on this machine will read the record.
bool is_supervised();

// Tells it that CUDA is in use, and has it look at the records now.
void wake_supervisor();

// Waits, briefly, until it holds the file open: the job's script may empty the folder next. False if there is no
// supervisor, or the file is gone.
bool hand_over_to_supervisor(const char* record_file);

}  // namespace cudiag::shim

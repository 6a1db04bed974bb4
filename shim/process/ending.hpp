// At the end of the process, however it comes, its record is reported or removed.
#pragma once

#include "cudiag/record.hpp"

namespace cudiag::shim {

// A launch, a copy, a fill or a product that failed, and whose place has not succeeded since.
bool is_refused_work(const record::Failure& entry);
bool has_finding_however_it_ends();

// Safe in a signal handler.
void finish_record(record::Ending ending, int code);

// Only while there is a failure that may end the program. Otherwise its signals are left alone.
void watch_for_fatal_signals();
void stop_watching_for_fatal_signals();

// For good, since the driver aborts the process after a GPU core dump. `look` runs in the handler, before the record is
// finished. False if it was watched already.
bool watch_for_abort(void (*look)());

// SIGSEGV alone, and for good, once the program has memory that its own code must not touch.
void watch_for_host_crash();

// Called at a fault. The program may hang from now on, until a user or a scheduler stops it.
void watch_for_termination();

// A launcher may kill a worker with no warning, and its record is on a node that the user cannot reach.
void store_early_if_unsupervised();

void reset_ending_after_fork();

}  // namespace cudiag::shim

// Has a record diagnosed when no `cudiag run` is there to do it.
#pragma once

#include "cudiag/record.hpp"

namespace cudiag::shim {

// Finds the `cudiag` installed beside the shim. Call it before report(), outside any signal handler.
void locate_reporter();

// Runs `cudiag` on the record, or prints the raw facts and returns false. Safe in a signal handler.
bool report(const record::Record& record);

// The same, with no word if `cudiag` is not there.
void report_quietly(const record::Record& record);

// Has the fault shown now. False if it was not.
bool report_living_on(const record::Record& record);

// Has a hang shown now, if there is one. False if nothing was stored. Safe in a signal handler.
bool report_interruption(const record::Record& record);

}  // namespace cudiag::shim

// Follows what the program does after a failed call, which is what tells a handled failure from a fatal one.
#pragma once

#include <span>

#include "base/support.hpp"
#include "cudiag/record.hpp"

namespace cudiag::shim {

// Guards the record's table of failures.
inline constinit SpinLock failures_lock;

// On the thread of the call, once its entry is stored. This and the next need the lock held.
void begin_sequel(const record::Failure& entry);

// Whether a later success of its function would tell something.
bool awaits_success(const record::Failure& entry);

// For a function that has failed. False once no failure awaits a further success of it.
bool note_success(const char* function, std::span<const Word> arguments);

void reset_sequel_after_fork();

}  // namespace cudiag::shim

// This process's record.
#pragma once

#include "record/arena.hpp"

namespace cudiag::shim {

// One thread makes the record and fills it in, and then lets the others see it. False if there is no memory.
bool create_record();
void publish_record();

// Null if this process has not used CUDA.
record::Record* existing_record();

// These need a record.
record::Record& the_record();
Arena history_arena();  // stops short of the end, so that a long run cannot crowd out its failure
Arena failure_arena();

// From then on the history stays as it was.
inline bool has_fault() { return load(the_record().header.has_fault) != 0; }

// The value of CUDA_VISIBLE_DEVICES, as Header stores it.
Ref intern_visible_devices(const char* value);

// Called once, at this thread's next work that succeeds.
using Callback = void (*)();
inline constinit thread_local Callback after_next_work = nullptr;

void note_work_succeeded();
void reset_record_after_fork();

}  // namespace cudiag::shim

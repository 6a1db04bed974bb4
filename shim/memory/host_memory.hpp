// The host's memory, as it was at a failure.
#pragma once

namespace cudiag::shim {

// Puts the ranges of the process's pageable memory in the record, and whether this GPU may use them.
// They tell a host pointer from a device pointer that the shim did not see made.
void record_host_memory(int device);
// The part of that which needs no driver, and is safe in a signal handler.
void record_host_ranges();

// As NCCL fails, because its segments in /dev/shm are gone by the time that anything reads the record.
void measure_shared_memory();

}  // namespace cudiag::shim

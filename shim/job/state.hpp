// What the files of this folder share.
#pragma once

#include "gpu/launches.hpp"
#include "hooks/call.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {

inline record::Job& job() { return the_record().job; }

// Guards the communicators. Never held across a call into NCCL or CUDA.
SpinLock& job_lock();

inline std::int64_t monotonic_milliseconds() { return monotonic_microseconds() / 1000; }

constexpr int nccl_invalid_argument = 4;
constexpr int nccl_in_progress = 7;

inline bool was_accepted(const Call& call) { return call.status() == 0 || call.status() == nccl_in_progress; }

}  // namespace cudiag::shim

// The part of the record that ties a process to its job: the launcher's variables and NCCL's progress.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "cudiag/record_site.hpp"

namespace cudiag::record {

// What launchers tell a process about its job. sources/machine/launcher.cpp says what they mean.
constexpr auto job_variables = std::to_array<std::string_view>({
    "RANK",
    "LOCAL_RANK",
    "WORLD_SIZE",
    "TORCHELASTIC_RUN_ID",
    "TORCHELASTIC_RESTART_COUNT",
    "MASTER_ADDR",
    "MASTER_PORT",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_MCA_orte_hnp_uri",
    "PMIX_NAMESPACE",
    "PMI_RANK",
    "PMI_SIZE",
    "MPI_LOCALRANKID",
    "SLURM_PROCID",
    "SLURM_LOCALID",
    "SLURM_NTASKS",
    "SLURM_STEP_NUM_TASKS",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_RESTART_COUNT",
    "SLURM_JOB_END_TIME",
    "SLURMD_NODENAME",
    "PBS_JOBID",
    "LSB_JOBID",
    "RAY_JOB_ID",
});

// A collective, or a send or receive.
struct Collective {
    std::uint64_t position;  // among all of this process, from 1; 0 while the slot is being written
    std::uint64_t number;    // among its communicator's collectives, from 1; 0 for a send or receive
    std::uint64_t elements;
    std::uint64_t ticket;  // it has finished once its stream has completed this; 0 until it is enqueued
    std::uint64_t stream_handle;
    std::int64_t enqueued_ms;  // on this machine's monotonic clock
    Ref function;
    Ref native, python;          // as in Site
    std::uint32_t communicator;  // its `serial`
    std::uint32_t thread;
    std::int32_t peer;     // of a send or receive, else -1
    std::uint16_t stream;  // in Record::streams
    std::int8_t device;
    std::uint64_t launches_before;  // Header::launch_count at the call
    std::uint32_t type;             // NCCL's number for that of its elements, plus 1
};

enum class Membership : std::uint8_t { joining, open, failed, aborted, closed };

struct Communicator {
    std::uint64_t handle;
    std::uint64_t id;  // the same in every member; 0 if not known
    std::uint64_t enqueued;
    std::int64_t created_ms;
    std::uint32_t serial;  // from 1; 0 for a free slot
    std::uint32_t splits;
    Ref function;
    Ref native, python;
    std::int32_t size, rank;  // 0 and -1 until they are known
    std::int8_t device;
    Membership state;
};

struct Job {
    Ref variables;                     // the launcher's, each NAME=VALUE and a zero byte
    std::uint32_t communicator_count;  // ever made
    std::uint64_t collective_count;
    std::uint64_t shared_memory_size, shared_memory_free;  // of /dev/shm, when NCCL last failed
    std::int64_t ended_ms;
    std::uint8_t is_member;     // it has a rank or a communicator
    std::uint8_t has_captured;  // a collective went into a graph, whose replays are not counted
    std::int64_t last_collective_ms;
    std::array<Communicator, 128> communicators;
    std::array<Collective, 2048> collectives;  // position N is in slot N % size
};

}  // namespace cudiag::record

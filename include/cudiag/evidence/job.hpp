// A process's place in its job, and how far its collectives came.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cudiag/evidence/site.hpp"
#include "cudiag/record.hpp"

namespace cudiag {

struct Collective {
    std::int64_t number = 0;  // in its communicator, from 1; 0 for a send or receive
    std::string operation;
    std::int64_t elements = 0;
    int peer = -1;
    bool finished = false;  // it was seen to; the GPU may be further
    std::optional<Frame> place;
    std::int64_t enqueued_ms = 0;  // comparable only within one process
    bool is_ddps = false;          // DistributedDataParallel made the call, and not the program
    std::string type;              // of its elements; empty if not known
};

struct Communicator {
    std::string id;  // the same in every member; empty if not known
    int size = 0, rank = -1, device = -1;
    record::Membership state = record::Membership::open;
    std::int64_t enqueued = 0, completed = 0;
    Collective creation;
    std::vector<Collective> latest;  // the last to finish, the first few unfinished, and the last of all
    std::vector<int> absent;  // its ranks that left no flight record, as the job counts them; only its first has them
};

struct UsedGpu {
    int device = -1;
    std::string physical;  // its entry in CUDA_VISIBLE_DEVICES, or its number without that variable
    std::string name, arch, uuid;
};

// When a process was looked at.
enum class Moment : std::uint8_t { ended, running, stalled, told_to_stop };

// A larger size is taken to be damage.
constexpr int largest_job = 1 << 20;

struct Job {
    std::string id, scheduler;  // slurm or pbs
    std::string hostname;       // if the scheduler knows the node by another name
    int world_size = 0;
    std::optional<int> local_rank;
    std::string local_rank_variable;
    std::vector<UsedGpu> gpus;
    std::vector<Communicator> communicators;
    std::int64_t started_ms = 0, launch_count = 0;
    std::optional<Frame> last_launch;  // of a kernel that is not NCCL's
    std::uint64_t shared_memory_size = 0, shared_memory_free = 0;
    Moment moment = Moment::ended;
    std::int64_t observed_ms = 0;       // on the clock of Collective::enqueued_ms; 0 if not known
    std::int64_t pace_ms = 0;           // the longest pause between its last few collectives
    std::int64_t longest_pause_ms = 0;  // the same over all that are known, once the job had started up
    int attempt = 0;                    // how often torchrun had restarted the workers
    std::string checkpoint;             // a file that it has been writing since its last collective
    bool is_at_time_limit = false;      // the scheduler's
};

// One process of a job, as much of it as is needed to compare it with the others.
struct Member {
    std::string host;
    int pid = 0;
    std::optional<int> rank;
    record::Ending ending = record::Ending::unknown;
    int ending_code = 0;
    std::string driver;
    Job job;
    std::string cause;             // of its own failure; empty if it has none
    bool is_fatal = false;         // that failure ended its work
    std::string nccl_status;       // of a failure that a peer can cause
    std::uint64_t printed_at = 0;  // where it first failed, in a text that all members wrote to
    std::string exception;         // that ended it
    std::optional<Frame> raised_at;
    bool is_flight_record = false;  // then a watchdog has seen all that has finished

    bool succeeded() const { return record::exited_with_0(*this) && !is_fatal; }
    bool is_alive() const { return job.moment == Moment::running || job.moment == Moment::stalled; }

    // These numbers are summed or taken for sizes, so one that is negative or huge counts as not known.
    void forget_damaged_numbers() {
        constexpr std::int64_t largest_count = std::int64_t{1} << 48U;
        const auto keep_up_to = [](std::int64_t largest, auto&... numbers) {
            ((numbers = numbers >= 0 && numbers <= largest ? numbers : 0), ...);
        };
        if (rank < 0 || rank > largest_job) rank.reset();
        keep_up_to(largest_job, job.world_size);
        keep_up_to(largest_count, job.launch_count, job.observed_ms, job.pace_ms);
        for (Communicator& one : job.communicators) {
            if (one.rank < 0 || one.rank > largest_job) one.rank = -1;
            keep_up_to(largest_job, one.size);
            keep_up_to(largest_count, one.enqueued, one.completed, one.creation.enqueued_ms);
            for (Collective& call : one.latest) keep_up_to(largest_count, call.number, call.elements, call.enqueued_ms);
        }
    }
};

}  // namespace cudiag

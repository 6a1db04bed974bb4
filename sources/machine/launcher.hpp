// What a launcher's variables say about a process's place in its job.
#pragma once

#include <optional>
#include <string>

#include "support/system/self.hpp"

namespace cudiag {

// The copies of one command that a launcher started together.
struct Cohort {
    std::string name;  // the same in all of them, and fit for a file's name
    int rank = 0, size = 0;
    bool is_unique = false;  // else a later cohort may have the same name
};

struct Placement {
    std::optional<int> rank, local_rank;
    int world_size = 0;
    std::string local_rank_variable;
    std::string job_id, scheduler;
    std::string node;  // the scheduler's name for this machine
    std::optional<Cohort> cohort;
    std::string step;  // of Slurm, fit for a file's name; also if it has one task
    int attempt = 0;
    std::optional<std::int64_t> time_limit_ms;  // since the epoch
};

Placement placement_from(const Variables& variables);
Placement own_placement();

}  // namespace cudiag

// The order of a job's processes, and names for sets of them.
#pragma once

#include "cudiag/evidence/job.hpp"

namespace cudiag {

using Members = std::vector<const Member*>;

// Counts collectives: a rank that failed earlier has enqueued fewer, whatever the clocks say.
std::int64_t logical_time(const Member& member);

// Of two that have failed: by logical time, then by the order of their lines in a log, then by rank.
bool failed_sooner(const Member& one, const Member& other);

std::string rank_list(std::vector<int> ranks);  // 0-1, 3-511
std::string name_of(std::vector<int> ranks);    // "rank 2", "ranks 0-1, 3"

// Processes with no rank go by pid and host, or by their count.
std::string name_of(const Members& members);

std::vector<int> ranks_of(const Members& members);

// Those below `size` that are not in `present`.
std::vector<int> ranks_missing(std::vector<int> present, int size);

}  // namespace cudiag

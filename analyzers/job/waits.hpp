// Who waits for whom. It is read from the numbers of the collectives, which every member of a communicator counts
// alike, and never from the clocks of different hosts.
#pragma once

#include "analyzers/job/ranks.hpp"

namespace cudiag {

struct Participant {
    const Member* member;
    const Communicator* communicator;  // null if it has not begun to join
    const Collective* collective;      // the one in question, if it has called it
};

struct Wait {
    // The most telling first. A stuck rank has joined a collective that the others have finished.
    enum class Kind : std::uint8_t { diverged, stuck, behind, transfer, absent, all_joined };

    Kind kind;
    std::vector<Participant> waiters;  // never empty
    std::vector<Participant> culprits;
    std::vector<int> absent;  // members of the communicator that left no report
    bool is_cycle = false;    // the culprits wait too
};

// The waits of a job; first the one that the others follow from. A member waits only if one of its communicator's
// `latest` has not finished.
std::vector<Wait> find_waits(const Members& job);

// Members of one communicator that are on one GPU, if that communicator could not be made.
std::vector<Participant> find_gpu_shared(const Members& job);

Members members_of(const std::vector<Participant>& participants);

}  // namespace cudiag

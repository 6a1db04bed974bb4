// The jobs in a tally, and how each of their ranks ended, with those that ended alike in one group.
#pragma once

#include "analyzers/job/hang.hpp"
#include "analyzers/job/tally.hpp"

namespace cudiag {

// Those to blame come first. `hang` is null if the job has none.
std::vector<RankGroup> group_ranks(const Members& job, const JobFinding* hang);

// The processes of one job, and what they show together.
struct JobView {
    Members members;
    std::optional<JobFinding> joint;
    bool has_fatal_failure = false;
};

// One folder may be used again, and torchrun may start its workers again.
struct JobKey {
    std::size_t run;
    std::string id;
    int attempt;

    static JobKey of(const Tally::Source& source) {
        return {source.run, source.member.job.id, source.member.job.attempt};
    }
    auto operator<=>(const JobKey&) const = default;
};

using Jobs = std::map<JobKey, JobView>;

Jobs jobs_in(const Tally& tally);

int last_attempt_of(const JobKey& key, const Jobs& jobs);

// Adds `jobs`, `hosts`, and a table of each job's ranks.
void add_rank_groups(Report& report, const Jobs& jobs);

}  // namespace cudiag

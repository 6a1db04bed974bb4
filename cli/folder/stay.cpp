#include "cli/folder/stay.hpp"

#include "analyzers/history/stays.hpp"
#include "cli/folder/spool.hpp"

namespace cudiag {

void note_stay(const Run& run, const Placement& placement, const std::string& command,
               const std::vector<Report>& reports) {
    if (own_spool().empty()) return;
    Stay stay{run.started_ms, placement.node.empty() ? host_name() : placement.node,
              name_of_job(placement.scheduler, placement.job_id, run.tag()), own_identity().user, short_hash(command)};
    Stays of_processes;
    for (const Report& report : reports) of_processes.add(report, run.tag());
    for (const Stay& one : of_processes.take()) {
        if (one.host == stay.host) std::ranges::copy(one.failures, std::back_inserter(stay.failures));
    }
    // The node's first rank speaks for the healthy ones.
    if (!stay.failures.empty() || placement.local_rank.value_or(0) == 0) note_in_spool(stay);
}

}  // namespace cudiag

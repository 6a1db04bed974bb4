// From the reports of one job's processes to its stays on nodes.
#pragma once

#include "analyzers/job/tally.hpp"
#include "cudiag/history.hpp"

namespace cudiag {

class Stays {
public:
    // `run` names the job where no scheduler does.
    void add(const Report& report, const std::string& run);

    // Call it once. A hang counts for the node of the rank that the others waited for.
    std::vector<Stay> take();

private:
    std::vector<Stay> stays_;
    Tally tally_;  // of those with communicators
};

// The same for a command and for its report.
std::string name_of_job(const std::string& scheduler, const std::string& id, const std::string& run);

}  // namespace cudiag

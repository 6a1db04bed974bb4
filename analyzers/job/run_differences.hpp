// What sets the runs that failed apart from those that did not.
#pragma once

#include <map>
#include <set>

#include "analyzers/job/outcomes.hpp"

namespace cudiag {

class RunDifferences {
public:
    explicit RunDifferences(std::vector<std::string> names) : names_(std::move(names)), runs_(names_.size()) {}

    void add(const Report& report, std::size_t run);

    // Adds a table of the runs, and one of their differences.
    void describe(Report& merged, const Jobs& jobs) const;

private:
    using Traits = std::map<std::string, std::set<std::string>>;

    struct Run {
        Traits all, failed;  // of all its processes, and of those with a failure of their own
        std::set<std::string> causes;
        bool has_processes = false, ended_badly = false, has_lost_peer = false;
    };

    std::set<std::string> causes_of(std::size_t at, const Jobs& jobs) const;

    std::vector<std::string> names_;
    std::vector<Run> runs_;
};

}  // namespace cudiag

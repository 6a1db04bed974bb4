// Whether jobs fail on a node far more often than elsewhere. docs/sites.md states the test.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cudiag {

// One job on one node.
struct Exposure {
    enum class Outcome : std::uint8_t {
        passed,
        says_nothing,  // it failed by its program or its data
        failed,        // in a way that either the program or the node can cause
        broke,         // in a way that only the node can
    };

    std::uint32_t host, user, command;
    Outcome outcome;
};

// The reason for each, by host.
std::map<std::uint32_t, std::string> suspect_nodes(const std::vector<Exposure>& exposures);

// Fisher's exact test: the chance that at least `failed` of a node's `jobs` are among those that failed anywhere.
double chance_of_at_least(std::int64_t failed, std::int64_t jobs, std::int64_t all_failed, std::int64_t all_jobs);

}  // namespace cudiag

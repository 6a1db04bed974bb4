// Whether a failure follows the node, and how to ask the scheduler for the others.
#pragma once

#include <map>

#include "analyzers/job/ranks.hpp"
#include "analyzers/job/tally.hpp"
#include "cudiag/site_advice.hpp"

namespace cudiag {

struct NodeQuestion {
    std::string cause;
    std::vector<std::string> binary_archs;        // for missing-arch
    std::map<std::string, std::string> features;  // Slurm's, by a part of a GPU's name
};

// The members may be those of several runs. Nothing unless the evidence ties the cause to nodes.
std::optional<NodeComparison> compare_nodes(const Members& members, const NodeQuestion& question);

// Adds `nodes`, and their comparison to the findings that it concerns.
void add_node_comparisons(Report& report, const Tally& tally, const SiteAdvice& site);

}  // namespace cudiag

// What a site adds to a diagnosis. docs/clusters.md describes its file.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace cudiag {

struct SiteAdvice {
    struct Rule {
        std::string cause, gpu, text;
        std::size_t line = 0;
    };
    std::vector<Rule> rules;
    std::map<std::string, std::string> features;  // Slurm's, by a part of a GPU's name
    std::string mode, spool;
    std::string problem;  // why the file could not be used
};

}  // namespace cudiag

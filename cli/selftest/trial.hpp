// One run of the self-test's subject in a child process, and the verdict on it.
#pragma once

#include <string>
#include <vector>

#include "cudiag/finding.hpp"

namespace cudiag {

struct Trial {
    int status = 0;                 // the exit status, or 128 and the signal
    std::string answer;             // the line of JSON that the subject printed
    std::vector<Finding> findings;  // of its report
    std::string complaint;          // what the subject said, or how it ended
};

// With an empty `mode` it runs without the shim. It leaves no file.
Trial run_trial(const std::string& task, const std::string& mode, bool with_dump = false);

struct Grade {
    bool passed;
    std::string text;
};

// `sync` and `async` must name the kernel exactly; `off` need only have it among its suspects.
Grade judge_fault(const Trial& trial, const std::string& mode, const std::string& cause, const std::string& kernel);

// The dump must name the kernel and its one thread.
Grade judge_dump(const Trial& trial, const std::string& cause, const std::string& kernel);

}  // namespace cudiag

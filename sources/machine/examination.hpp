// Looks at this machine and at a program's binaries before any job has run.
#pragma once

#include <chrono>

#include "cudiag/evidence.hpp"

namespace cudiag {

struct Examination {
    std::string python;  // if it and `binaries` are empty, the one on PATH
    std::vector<std::string> binaries;
    std::vector<Gpu> targets;         // of another machine; this one's driver is then left alone
    std::chrono::seconds patience{};  // with the driver
    bool is_for_whole_node = false;   // then no Python is looked for, and CUDA_VISIBLE_DEVICES is unset in this process
};

// Gives an Evidence with `checkup` set. Throws UserError if something that was named cannot be read.
Evidence examine(const Examination& asked);

}  // namespace cudiag

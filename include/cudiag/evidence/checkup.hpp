// What `cudiag doctor` learns before any job has run.
#pragma once

#include "cudiag/evidence/machine.hpp"

namespace cudiag {

// The fat binaries of a file that were built for the same targets.
struct CodeGroup {
    std::vector<std::string> archs;
    int ptx_version = 0;
    std::size_t count = 0;
};

struct CudaBinary {
    GpuCode code;                   // with the targets of all its kernels
    std::vector<CodeGroup> groups;  // without those that hold no kernel
    std::string runtime;            // the libcudart that it is linked with, if any
    bool needs_cuda_library = false;
    std::vector<LoadFailure> load_failures;
    bool was_named = false;       // by the user, and not found by a search
    std::size_t loose_files = 0;  // if it stands for all the cubins and fat binaries of a package
    int static_runtime = 0;       // the major version of the runtime inside it, or 0
};

// A driver that gave no status at all.
struct DriverTrouble {
    enum class Kind : std::uint8_t { hung, crashed, unloadable };

    Kind kind = Kind::hung;
    std::string step;
    std::string detail;  // how long it was waited for, how it ended, or the loader's message
};

// The Evidence around it has one failure at most: what kept the driver from starting.
struct Checkup {
    std::optional<DriverTrouble> trouble;
    std::vector<Gpu> targets;  // one of each architecture
    std::vector<CudaBinary> binaries;
    std::string python;            // the interpreter whose packages were searched
    std::size_t search_limit = 0;  // of files, if the search stopped there
    bool is_for_another_machine = false;
    bool is_for_whole_node = false;  // and not for the GPUs of one job
};

}  // namespace cudiag

// The locked file that tells the shim that a `cudiag run` is there to read its records.
#pragma once

#include "support/system/files.hpp"

namespace cudiag {

class RunMarker {
public:
    // If none can be made, each process reports for itself, as under a bare LD_PRELOAD.
    RunMarker();
    ~RunMarker() { withdraw(); }
    RunMarker(const RunMarker&) = delete;
    RunMarker& operator=(const RunMarker&) = delete;

    // Empty if none could be made.
    const fs::path& path() const { return path_; }

    // Processes that end from now on report for themselves.
    void withdraw();

    bool no_process_used_cuda() const;
    std::vector<fs::path> records() const;

private:
    fs::path path_;
    Descriptor file_;
};

}  // namespace cudiag

// The locked file that tells the shim that a `cudiag run` is there to read its records.
#pragma once

#include <chrono>

#include "cudiag/record.hpp"
#include "support/system/files.hpp"

namespace cudiag {

class RunMarker {
public:
    // If none can be made, each process reports for itself, as under a bare LD_PRELOAD.
    RunMarker();
    ~RunMarker();
    RunMarker(const RunMarker&) = delete;
    RunMarker& operator=(const RunMarker&) = delete;

    // Empty if none could be made.
    const fs::path& path() const { return path_; }

    // Processes that end from now on report for themselves.
    void withdraw();

    bool no_process_used_cuda() const;
    std::vector<fs::path> records() const;

    // The shim rings when a record begins, at a fault and at the end. A ring before the wait ends it at once.
    void ring() const;
    void wait_for_ring(std::chrono::milliseconds longest) const;

private:
    void set_bell(std::uint32_t value) const;

    fs::path path_;
    Descriptor file_;
    record::MarkerFile* mapped_ = nullptr;  // only the kernel reads it, so a file that was cut short does no harm
    bool was_removed_ = false;              // by someone else, after which processes report for themselves
};

}  // namespace cudiag

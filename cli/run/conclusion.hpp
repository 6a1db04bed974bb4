// What `cudiag run` does once its command has ended.
#pragma once

#include "cli/run/monitor.hpp"

namespace cudiag {

// Beneath `cudiag run srun` or `cudiag run mpirun`, ranks on other nodes report for themselves, healthy ones too.
class RemoteRanks {
public:
    // Before the command starts.
    RemoteRanks(const std::vector<std::string>& command, const ReportFolder& folder, const Run& run);

    bool are_expected() const { return are_expected_; }
    bool have_reported() const;

    // Sums up, or removes their reports if they show nothing.
    void conclude(bool keep) const;

private:
    std::vector<fs::path> new_files() const;

    bool are_expected_;
    const ReportFolder& folder_;
    const Run& run_;
    std::vector<fs::path> files_before_;
};

struct Outcome {
    pid_t pid = -1;
    int start_error = 0;
    int wait_status = 0;
    Output output;
};

struct Conclusion {
    const ReportFolder& folder;
    const Run& run;
    Monitor& monitor;
    const RemoteRanks& remote;
    const Outcome& outcome;
    Symbolizer& symbolizer;
    bool keep;
    std::string command;  // empty if none of its processes on this node used CUDA

    // Diagnoses the run, and stores what another rank or a later comparison may need. True if CUDA failed.
    bool draw() const;
};

}  // namespace cudiag

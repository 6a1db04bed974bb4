// Finds the reports and a spool's lines below a folder. Their owners may be anyone, so no link is followed.
#pragma once

#include <functional>

#include "cudiag/history.hpp"
#include "support/system/files.hpp"

namespace cudiag {

class PastJobs {
public:
    explicit PastJobs(std::function<void(const Stay&)> take) : take_(std::move(take)) {}

    // Throws UserError if `folder` itself cannot be read.
    void search(const fs::path& folder);

    // What was passed over.
    std::vector<std::string> notes() const;

private:
    // Returns whether it holds the files of processes.
    bool visit(const fs::path& folder, int depth, bool has_processes_above);
    bool read_reports(const std::vector<fs::path>& files);
    void read_lines(const fs::path& file);
    void pass_over(const fs::path& path, const std::string& reason);

    std::function<void(const Stay&)> take_;
    std::int64_t passed_over_ = 0;
    std::string first_passed_over_;
};

}  // namespace cudiag

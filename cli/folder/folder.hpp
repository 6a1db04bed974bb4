// A report folder. Each process has a file of its own, so writers need no lock; report.json and report.md
// are merged from those.
#pragma once

#include "cli/folder/marks.hpp"

namespace cudiag {

// These throw UserError.
Report load_report(const fs::path& file);

// One report from folders and report files. Each is a run; if there are several, they are compared.
Report gather(const std::vector<fs::path>& runs);

class ReportFolder {
public:
    explicit ReportFolder(fs::path path) : path_(std::move(path)) {}

    // `chosen` may be empty, or relative to `working_folder`. The ranks of one cohort get the same folder.
    static ReportFolder for_run(const Run& run, const fs::path& working_folder, const fs::path& chosen);
    static std::optional<ReportFolder> latest();

    const fs::path& path() const { return path_; }
    fs::path file_of(const Report& process_report, const Run& run) const {
        return path_ / "processes" / ProcessFile::of(process_report, run).name();
    }
    Marks marks(const Run& run) const { return {path_, run}; }

    // These throw UserError. A process's file replaces an earlier one of the same process.
    void add(const std::vector<Report>& process_reports, const Run& run) const;
    void store(const std::vector<Report>& process_reports, const Run& run) const;  // add(), then merge
    void merge() const;
    Report load() const { return gather({path_}); }

    // In a large job not every rank merges, so report.json may lack the last ones. This writes it if so.
    void bring_up_to_date(const Report& merged) const;

    // Takes back files that turned out to be of no use. With the last of them goes the folder, if cudiag made it.
    void withdraw(const std::vector<fs::path>& files) const;
    void remove_if_empty(const Run& run) const;

private:
    void make_room(const std::vector<Report>& process_reports, const Run& run) const;
    void write_merged(const Report& merged) const;

    fs::path path_;
};

}  // namespace cudiag

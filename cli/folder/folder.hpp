// A report folder. Each process has a file of its own, so writers need no lock; report.json and report.md
// are merged from those.
#pragma once

#include "cli/folder/marks.hpp"
#include "cli/folder/pages.hpp"

namespace cudiag {

// These throw UserError.
Report load_report(const fs::path& file);

// One report from folders and report files. Each is a run; if there are several, they are compared.
Report gather(const std::vector<fs::path>& runs);

class ReportFolder {
public:
    explicit ReportFolder(fs::path path) : places_(std::move(path)) {}

    // `chosen` may be empty, or relative to `working_folder`. The ranks of one cohort get the same folder.
    static ReportFolder for_run(const Run& run, const fs::path& working_folder, const fs::path& chosen);
    static constexpr const char* default_parent = "cudiag-reports";
    static std::optional<ReportFolder> latest();
    static std::optional<ReportFolder> latest(const fs::path& parent);

    // What `cudiag report` takes. If the user's own files are in the way, the parts lie deeper; see Places.
    const fs::path& path() const { return places_.root(); }
    bool is_default() const { return path().parent_path().filename().string().starts_with(default_parent); }
    fs::path page() const { return pages().place() / "report.md"; }
    bool is_merged() const { return pages().exist(); }
    fs::path earlier() const { return places_.earlier(); }
    std::vector<fs::path> files() const { return process_files_in(places_.processes()); }
    std::optional<std::int64_t> stored_ms() const { return modified_ms(places_.processes()); }
    fs::path file_of(const Report& process_report, const Run& run) const {
        return places_.processes() / ProcessFile::of(process_report, run).name();
    }
    Marks marks(const Run& run) const { return {places_, run}; }

    // These throw UserError. A process's file replaces an earlier one of the same process.
    void add(const std::vector<Report>& process_reports, const Run& run) const;
    void store(const std::vector<Report>& process_reports, const Run& run) const;  // add(), then merge
    void merge() const;
    Report load() const { return gather({path()}); }

    // In a large job not every rank merges, so report.json may lack the last ones. This writes it if so.
    void bring_up_to_date(const Report& merged) const;

    // Takes back files that turned out to be of no use. With the last of them goes the folder, if cudiag made it.
    void withdraw(const std::vector<fs::path>& files) const;
    void remove_if_empty(const Run& run) const;

    // Moves an earlier run's files to earlier/. These throw UserError.
    void set_aside(const std::vector<fs::path>& files, const Run& run) const;
    void add_to_earlier(const Report& process_report, const Run& run) const;
    void note_rerun(const Run& run) const;
    // When the last run began that had no failure.
    std::optional<std::int64_t> rerun_ms() const;

private:
    static std::optional<ReportFolder> newest_of(const std::vector<fs::path>& folders);
    Pages pages() const { return Pages(places_); }
    void move_to_earlier(const fs::path& file) const;
    void merge_what_is_left() const;
    void make_room(const std::vector<Report>& process_reports, const Run& run) const;

    Places places_;
};

}  // namespace cudiag

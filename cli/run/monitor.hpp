// Watches a running command's records. It shows a fault or an interrupted hang that the program lives on after, and
// leaves snapshots in the report folder on a fault, a stall or a SIGTERM: other nodes cannot read a record, and a
// scheduler may kill everything and wipe it.
#pragma once

#include <mutex>
#include <set>
#include <thread>

#include "cli/folder/folder.hpp"
#include "cli/run/run_records.hpp"
#include "sources/binary/symbolizer.hpp"
#include "sources/record/stream_watch.hpp"

namespace cudiag {

class Monitor {
public:
    // `symbolizer` is this object's until finish(). With `stall_ms` 0 it notices no stall.
    Monitor(const RunMarker& marker, const ReportFolder& folder, const Run& run, Symbolizer& symbolizer,
            std::int64_t stall_ms, std::function<Output()> printed_so_far);
    ~Monitor() { finish(); }
    Monitor(const Monitor&) = delete;
    Monitor& operator=(const Monitor&) = delete;

    // From the thread that takes signals.
    void note_signal(int signal);
    void finish();

    // Of a process whose record had to make room for those of later ones.
    struct EarlyReport {
        Report report;
        bool counts_after_success;  // of the whole command
    };

    // These are for after finish().
    bool was_terminated() const { return was_terminated_; }
    std::optional<std::int64_t> told_to_stop_ms() const { return told_to_stop_ms_; }
    std::vector<fs::path> snapshots() const;
    RunRecords& records() { return records_; }
    const std::vector<EarlyReport>& early_reports() const { return early_reports_; }
    // As it was last seen alive; null unless it may have been hanging then.
    const StreamWatch* hang_of(const fs::path& record_name) const;
    std::string checkpoint_of(int pid) const;
    const std::set<int>& shown_processes() const { return shown_; }

private:
    struct Watched {
        StreamWatch streams;
        int pid = 0;
        std::uint64_t progress = 0, launches = 0;
        std::int64_t progressed_ms = 0, stored_ms = 0, examined_ms = 0, saving_ms = 0;
        fs::path snapshot;
        std::string checkpoint;
        bool has_faulted = false, was_fault_shown = false, has_ended = false;
        bool hangs = false;  // in the snapshot
    };

    void watch();
    std::chrono::milliseconds pause() const;
    Watched& state_of(const fs::path& record_name);
    void look_at_all(bool is_interrupted);
    void look_at(const fs::path& record_file, const Pulse& pulse, Watched& watched);
    void show_fault(const fs::path& record_file, const Pulse& pulse, Watched& watched);
    static void look_for_checkpoint(const Pulse& pulse, Watched& watched);
    void look_for_stall(const fs::path& record_file, const Pulse& pulse, Watched& watched);
    void look_for_hang(const fs::path& record_file, Watched& watched);
    void show_hang(const fs::path& record_file, Watched& watched);
    void show(const Evidence& evidence, Watched& watched);
    void store_those_that_ended();
    void take_last_snapshots();
    void store(const fs::path& record_file, Watched& watched, Moment moment);
    void report_early(const fs::path& record_file);

    const RunMarker& marker_;
    const ReportFolder& folder_;
    const Run& run_;
    Symbolizer& symbolizer_;
    std::int64_t stall_ms_;
    std::function<Output()> printed_so_far_;
    RunRecords records_;
    std::map<fs::path, Watched> watched_;
    std::vector<EarlyReport> early_reports_;
    std::set<int> shown_;

    std::mutex lock_;
    std::optional<std::int64_t> told_to_stop_ms_;
    std::optional<std::int64_t> hang_due_ms_;  // if the command outlives that signal
    bool was_terminated_ = false, is_finishing_ = false;
    std::thread thread_;
};

}  // namespace cudiag

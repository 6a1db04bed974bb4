// Watches a running command's records, and leaves snapshots in the report folder on a fault, a stall or a SIGTERM:
// other nodes cannot read a record, and a scheduler may kill everything and wipe it.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "cli/folder/folder.hpp"
#include "cli/run/marker.hpp"
#include "sources/binary/symbolizer.hpp"

namespace cudiag {

class Monitor {
public:
    // `symbolizer` is this object's until finish(). With `stall_ms` 0 it notices no stall.
    Monitor(const RunMarker& marker, const ReportFolder& folder, const Run& run, Symbolizer& symbolizer,
            std::int64_t stall_ms);
    ~Monitor() { finish(); }
    Monitor(const Monitor&) = delete;
    Monitor& operator=(const Monitor&) = delete;

    // From the thread that takes signals.
    void note_signal(int signal);
    void finish();

    // These are for after finish().
    bool was_terminated() const { return was_terminated_; }
    std::optional<std::int64_t> told_to_stop_ms() const { return told_to_stop_ms_; }
    std::vector<fs::path> snapshots() const;

private:
    struct Watched {
        std::uint64_t progress = 0, launches = 0;
        std::int64_t progressed_ms = 0, stored_ms = 0;
        fs::path snapshot;
        bool has_faulted = false, has_ended = false;
    };

    void watch();
    void look_at(const fs::path& record_file, Watched& watched);
    void store_those_that_ended();
    void take_last_snapshots();
    void store(const fs::path& record_file, Watched& watched, Moment moment);
    void drop_old_records();

    const RunMarker& marker_;
    const ReportFolder& folder_;
    const Run& run_;
    Symbolizer& symbolizer_;
    std::int64_t stall_ms_;
    std::map<fs::path, Watched> watched_;
    std::deque<fs::path> ended_;

    std::mutex lock_;
    std::condition_variable changed_;
    std::optional<std::int64_t> told_to_stop_ms_;
    bool was_terminated_ = false, is_finishing_ = false;
    std::thread thread_;
};

}  // namespace cudiag

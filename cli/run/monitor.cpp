#include "cli/run/monitor.hpp"

#include <csignal>

#include "cli/folder/announce.hpp"
#include "cli/folder/own_report.hpp"
#include "sources/record/evidence.hpp"
#include "sources/record/files.hpp"
#include "sources/record/job.hpp"
#include "support/system/self.hpp"

namespace cudiag {
namespace {

constexpr std::int64_t longest_pause_ms = 1000;
// A rank's script may run thousands of short programs, and each record takes room until it is read.
constexpr std::size_t most_ended_records = 64;

}  // namespace

Monitor::Monitor(const RunMarker& marker, const ReportFolder& folder, const Run& run, Symbolizer& symbolizer,
                 std::int64_t stall_ms)
    : marker_(marker), folder_(folder), run_(run), symbolizer_(symbolizer), stall_ms_(stall_ms) {
    try {
        thread_ = std::thread([this] { watch(); });
    } catch (const std::system_error&) {
        return;  // at the limit of threads, the command still runs and is diagnosed at its end
    }
}

void Monitor::note_signal(int signal) {
    if (signal != SIGTERM && signal != SIGINT && signal != SIGHUP) return;
    const std::lock_guard guard(lock_);
    told_to_stop_ms_ = monotonic_ms();
    was_terminated_ = was_terminated_ || signal == SIGTERM;
    changed_.notify_one();
}

void Monitor::finish() {
    std::unique_lock guard(lock_);
    is_finishing_ = true;
    changed_.notify_one();
    guard.unlock();
    if (thread_.joinable()) thread_.join();
}

std::vector<fs::path> Monitor::snapshots() const {
    std::vector<fs::path> files;
    for (const auto& [record_file, watched] : watched_) {
        if (!watched.snapshot.empty()) files.push_back(watched.snapshot);
    }
    return files;
}

void Monitor::watch() {
    const std::chrono::milliseconds pause(stall_ms_ > 0 ? std::min(stall_ms_ / 4 + 1, longest_pause_ms)
                                                        : longest_pause_ms);
    for (bool has_seen_termination = false;;) {
        std::unique_lock guard(lock_);
        changed_.wait_for(guard, pause, [&] { return is_finishing_ || was_terminated_ != has_seen_termination; });
        const bool is_last_chance = std::exchange(has_seen_termination, was_terminated_) != was_terminated_;
        if (is_finishing_ && !is_last_chance) return;
        guard.unlock();
        try {
            if (is_last_chance) {
                take_last_snapshots();
                continue;
            }
            for (const fs::path& file : marker_.records()) look_at(file, watched_[file]);
            drop_old_records();
        } catch (const std::exception&) {
            continue;  // a record has gone, or the folder cannot be written; the end of the run says what matters
        }
    }
}

void Monitor::look_at(const fs::path& record_file, Watched& watched) {
    if (watched.has_ended || watched.has_faulted) return;
    const std::optional<Pulse> pulse = read_pulse(record_file);
    if (!pulse) return;
    if (!pulse->is_alive) {
        watched.has_ended = true;
        if (!pulse->has_failures) ended_.push_back(record_file);
    }
    const std::int64_t now = monotonic_ms();
    // A rank that launches kernels for ever but never joins the next collective holds the others up too.
    const std::uint64_t progress = pulse->collectives + (pulse->counts_collectives ? 0 : pulse->launches);
    const bool has_progressed = std::exchange(watched.progress, progress) != progress || watched.progressed_ms == 0;
    if (has_progressed) watched.progressed_ms = now;

    if (pulse->has_fault) {
        watched.has_faulted = true;
        store(record_file, watched, pulse->is_alive ? Moment::running : Moment::ended);
    } else if (!watched.snapshot.empty() && !pulse->is_alive) {
        store(record_file, watched, Moment::ended);
    } else if (!watched.snapshot.empty() && has_progressed) {
        folder_.withdraw({std::exchange(watched.snapshot, {})});
    } else if (pulse->is_member && pulse->is_alive && stall_ms_ > 0 && now - watched.progressed_ms >= stall_ms_) {
        const bool has_moved = pulse->launches != watched.launches && now - watched.stored_ms >= stall_ms_;
        if (watched.stored_ms >= watched.progressed_ms && !has_moved) return;
        watched.launches = pulse->launches;
        watched.stored_ms = now;
        store(record_file, watched, Moment::stalled);
        store_those_that_ended();
    }
}

// The rank that the others wait for may have ended long ago.
void Monitor::store_those_that_ended() {
    for (auto& [file, watched] : watched_) {
        if (watched.has_ended && watched.snapshot.empty() && is_file(file)) store(file, watched, Moment::ended);
    }
}

void Monitor::store(const fs::path& record_file, Watched& watched, Moment moment) {
    const RecordView view = read_record(record_file);
    if (view.fault() == nullptr && !is_one_of_many(view)) return;
    Evidence evidence = evidence_from(view, symbolizer_);
    evidence.job.moment = moment;
    if (moment != Moment::ended) {
        evidence.job.observed_ms = monotonic_ms();
        evidence.process.command_succeeded = true;  // so far: a failure that it handled has not ended it
    }
    const Report report = report_of(evidence);
    watched.snapshot = folder_.file_of(report, run_);
    folder_.store({report}, run_);
}

// SIGKILL may follow within a second, so these are brief. The end of the run replaces them, if it comes.
void Monitor::take_last_snapshots() {
    std::vector<Report> reports;
    for (const fs::path& file : marker_.records()) {
        const std::optional<Pulse> pulse = read_pulse(file);
        Watched& watched = watched_[file];
        if (!pulse || watched.has_faulted || !(pulse->is_member || pulse->has_fault)) continue;
        const RecordView view = read_record(file);
        if (view.fault() == nullptr && !is_one_of_many(view)) continue;
        Evidence evidence =
            pulse->has_failures ? evidence_from(view, symbolizer_) : brief_evidence_from(view, symbolizer_);
        if (evidence.process.ending == record::Ending::unknown) {
            evidence.job.moment = Moment::told_to_stop;
            evidence.job.observed_ms = monotonic_ms();
            evidence.process.command_succeeded = true;
        }
        reports.push_back(report_of(evidence));
        watched.snapshot = folder_.file_of(reports.back(), run_);
    }
    if (!reports.empty()) folder_.store(reports, run_);
}

void Monitor::drop_old_records() {
    for (; ended_.size() > most_ended_records && !is_keeping(); ended_.pop_front()) unlink(ended_.front().c_str());
    std::erase_if(watched_, [](const auto& entry) { return entry.second.snapshot.empty() && !is_file(entry.first); });
}

}  // namespace cudiag

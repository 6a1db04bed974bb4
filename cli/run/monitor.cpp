#include "cli/run/monitor.hpp"

#include <csignal>

#include "cli/folder/announce.hpp"
#include "cli/folder/own_report.hpp"
#include "sources/machine/open_files.hpp"
#include "sources/record/dumps.hpp"
#include "sources/record/evidence.hpp"
#include "sources/record/files.hpp"
#include "sources/record/hang.hpp"
#include "sources/record/job.hpp"
#include "support/system/self.hpp"

namespace cudiag {
namespace {

constexpr std::int64_t longest_pause_ms = 1000;
constexpr std::int64_t shortest_pause_ms = 25;
constexpr std::int64_t time_to_obey_ms = 500;

}  // namespace

Monitor::Monitor(const RunMarker& marker, const ReportFolder& folder, const Run& run, Symbolizer& symbolizer,
                 std::int64_t stall_ms, std::function<Output()> printed_so_far)
    : marker_(marker),
      folder_(folder),
      run_(run),
      symbolizer_(symbolizer),
      stall_ms_(stall_ms),
      printed_so_far_(std::move(printed_so_far)),
      records_(marker, [this](const fs::path& file) { report_early(file); }) {
    if (marker.path().empty()) return;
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
    if (!hang_due_ms_) hang_due_ms_ = *told_to_stop_ms_ + time_to_obey_ms;
    was_terminated_ = was_terminated_ || signal == SIGTERM;
    marker_.ring();
}

void Monitor::finish() {
    std::unique_lock guard(lock_);
    is_finishing_ = true;
    marker_.ring();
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

const StreamWatch* Monitor::hang_of(const fs::path& record_name) const {
    const auto found = watched_.find(record_name);
    return found != watched_.end() && found->second.streams.may_hang() ? &found->second.streams : nullptr;
}

std::string Monitor::checkpoint_of(int pid) const {
    const auto found = std::ranges::find_if(watched_, [&](const auto& one) { return one.second.pid == pid; });
    return found != watched_.end() ? found->second.checkpoint : "";
}

Monitor::Watched& Monitor::state_of(const fs::path& record_name) {
    return watched_.try_emplace(record_name, Watched{StreamWatch(stall_ms_)}).first->second;
}

std::chrono::milliseconds Monitor::pause() const {
    std::int64_t pause_ms = stall_ms_ > 0 ? std::min(stall_ms_ / 4 + 1, longest_pause_ms) : longest_pause_ms;
    const auto awaits_showing = [&](const auto& one) {
        return one.second.has_faulted && !one.second.was_fault_shown && records_.all().contains(one.first);
    };
    if (records_.is_one_ending() || std::ranges::any_of(watched_, awaits_showing)) pause_ms = shortest_pause_ms;
    return std::chrono::milliseconds(pause_ms);
}

void Monitor::watch() {
    for (bool has_seen_termination = false;;) {
        std::unique_lock guard(lock_);
        if (!is_finishing_) {
            const std::chrono::milliseconds longest =
                hang_due_ms_ ? std::chrono::milliseconds(time_to_obey_ms / 4) : pause();
            guard.unlock();
            marker_.wait_for_ring(std::min(longest, pause()));
            guard.lock();
        }
        const bool is_last_chance = std::exchange(has_seen_termination, was_terminated_) != was_terminated_;
        if (is_finishing_ && !is_last_chance) return;
        const bool is_interrupted = !is_last_chance && hang_due_ms_ && monotonic_ms() >= *hang_due_ms_;
        if (is_interrupted) hang_due_ms_.reset();
        guard.unlock();
        try {
            records_.refresh();
            if (is_last_chance) {
                take_last_snapshots();
            } else {
                look_at_all(is_interrupted);
            }
        } catch (const std::exception&) {
            continue;  // the folder cannot be written; the end of the run says what matters
        }
    }
}

void Monitor::look_at_all(bool is_interrupted) {
    std::erase_if(watched_,
                  [&](const auto& one) { return one.second.snapshot.empty() && !records_.all().contains(one.first); });
    for (const auto& [name, entry] : records_.all()) {
        if (!entry.pulse) continue;
        Watched& watched = state_of(name);
        look_at(entry.record.path(), *entry.pulse, watched);
        if (monotonic_ms() >= entry.pulse->fault_due_ms) show_fault(entry.record.path(), *entry.pulse, watched);
        if (is_interrupted && entry.pulse->is_alive) show_hang(entry.record.path(), watched);
    }
}

void Monitor::show_fault(const fs::path& record_file, const Pulse& pulse, Watched& watched) {
    if (std::exchange(watched.was_fault_shown, true)) return;
    Evidence evidence = evidence_from(read_record(record_file), symbolizer_);
    evidence.output = printed_so_far_();
    if (pulse.is_alive) note_that_it_lives_on(evidence);
    show(evidence, watched);
}

// Python acts on a signal only once the wait has returned, so the end of the run may never come.
void Monitor::show_hang(const fs::path& record_file, Watched& watched) {
    if (!watched.streams.may_hang()) return;
    const RecordView view = read_record(record_file);
    std::optional<Hang> hang = read_hang(view, watched.streams, symbolizer_);
    if (!hang) return;
    Evidence evidence = evidence_from(view, symbolizer_);
    evidence.hang = std::move(hang);
    note_that_it_is_alive(evidence, Moment::stalled);
    watched.hangs = true;
    show(evidence, watched);
}

void Monitor::show(const Evidence& evidence, Watched& watched) {
    const Report report = report_of(evidence);
    watched.snapshot = folder_.file_of(report, run_);
    if (announce_early(report, folder_, run_)) shown_.insert(evidence.process.pid);
}

void Monitor::report_early(const fs::path& record_file) {
    const RecordView view = read_record(record_file);
    Report report = report_of(evidence_from(view, symbolizer_));
    if (has_news(report) || is_keeping())
        early_reports_.push_back({std::move(report), view.fault() != nullptr || view.header().has_refused_launch != 0 ||
                                                         dump_of(view.header()).has_value()});
}

void Monitor::look_at(const fs::path& record_file, const Pulse& pulse, Watched& watched) {
    if (watched.has_ended || watched.has_faulted) return;
    watched.has_ended = !pulse.is_alive;
    const std::int64_t now = monotonic_ms();
    // A rank that launches kernels for ever but never joins the next collective holds the others up too.
    const std::uint64_t progress = pulse.collectives + (pulse.counts_collectives ? 0 : pulse.launches);
    const bool has_progressed = std::exchange(watched.progress, progress) != progress || watched.progressed_ms == 0;
    if (has_progressed) watched.progressed_ms = now;
    watched.pid = pulse.pid;
    if (has_progressed) watched.checkpoint.clear();
    if (pulse.is_alive) look_for_checkpoint(pulse, watched);
    const bool had_long_wait = watched.streams.has_long_wait();
    if (pulse.is_alive) watched.streams.look(pulse);
    const bool has_wait_changed = had_long_wait != watched.streams.has_long_wait();

    if (pulse.has_fault) {
        watched.has_faulted = true;
        store(record_file, watched, pulse.is_alive ? Moment::running : Moment::ended);
    } else if (!watched.snapshot.empty() && !pulse.is_alive) {
        store(record_file, watched, Moment::ended);
    } else if (!watched.snapshot.empty() && !watched.hangs && has_progressed) {
        folder_.withdraw({std::exchange(watched.snapshot, {})});
    } else if (pulse.is_alive &&
               (watched.streams.may_hang() ? has_wait_changed || now - watched.examined_ms >= stall_ms_
                                           : watched.hangs)) {
        watched.examined_ms = now;
        look_for_hang(record_file, watched);
    }
    if (pulse.is_member && pulse.is_alive && !pulse.has_fault) look_for_stall(record_file, pulse, watched);
}

void Monitor::look_for_stall(const fs::path& record_file, const Pulse& pulse, Watched& watched) {
    const std::int64_t now = monotonic_ms();
    if (stall_ms_ <= 0 || now - watched.progressed_ms < stall_ms_) return;
    const bool has_moved = pulse.launches != watched.launches && now - watched.stored_ms >= stall_ms_;
    if (watched.stored_ms >= watched.progressed_ms && !has_moved) return;
    watched.launches = pulse.launches;
    watched.stored_ms = now;
    store(record_file, watched, Moment::stalled);
    store_those_that_ended();
}

// A save may be of several files, with a moment between them. One that makes no headway is a hang like any other.
void Monitor::look_for_checkpoint(const Pulse& pulse, Watched& watched) {
    constexpr std::int64_t longest_gap_ms = 30'000, clock_error_ms = 50;
    const std::int64_t now = monotonic_ms(), idle_ms = now - pulse.last_collective_ms;
    if (!pulse.counts_collectives) return;
    std::string file = file_being_saved(pulse.pid, epoch_ms() - std::min(idle_ms, longest_gap_ms) - clock_error_ms);
    if (file.empty() && now - watched.saving_ms < longest_gap_ms) return;
    if (file.empty() != watched.checkpoint.empty()) watched.stored_ms = 0;
    watched.saving_ms = now;
    watched.checkpoint = std::move(file);
}

void Monitor::look_for_hang(const fs::path& record_file, Watched& watched) {
    if (watched.streams.may_hang() && read_hang(read_record(record_file), watched.streams, symbolizer_)) {
        store(record_file, watched, Moment::stalled);
    } else if (std::exchange(watched.hangs, false)) {
        watched.stored_ms = 0;
        folder_.withdraw({std::exchange(watched.snapshot, {})});
    }
}

// The rank that the others wait for may have ended long ago.
void Monitor::store_those_that_ended() {
    for (const auto& [name, entry] : records_.all()) {
        Watched& watched = state_of(name);
        if (watched.has_ended && watched.snapshot.empty()) store(entry.record.path(), watched, Moment::ended);
    }
}

void Monitor::store(const fs::path& record_file, Watched& watched, Moment moment) {
    const RecordView view = read_record(record_file);
    std::optional<Hang> hang = read_hang(view, watched.streams, symbolizer_);
    if (std::exchange(watched.hangs, hang.has_value()) && !hang)
        folder_.withdraw({std::exchange(watched.snapshot, {})});
    if (view.fault() == nullptr && !hang && !is_one_of_many(view)) return;
    Evidence evidence = evidence_from(view, symbolizer_);
    evidence.hang = std::move(hang);
    evidence.job.checkpoint = watched.checkpoint;
    if (moment != Moment::ended) note_that_it_is_alive(evidence, moment);
    const Report report = report_of(evidence);
    watched.snapshot = folder_.file_of(report, run_);
    folder_.store({report}, run_);
}

// SIGKILL may follow within a second, so these are brief. The end of the run replaces them, if it comes.
void Monitor::take_last_snapshots() {
    std::vector<Report> reports;
    for (const auto& [name, entry] : records_.all()) {
        const std::optional<Pulse>& pulse = entry.pulse;
        Watched& watched = state_of(name);
        if (!pulse || watched.has_faulted || !(pulse->is_member || pulse->has_fault || watched.streams.may_hang()))
            continue;
        const RecordView view = read_record(entry.record.path());
        std::optional<Hang> hang = read_hang(view, watched.streams, symbolizer_);
        if (view.fault() == nullptr && !hang && !is_one_of_many(view)) continue;
        watched.hangs = hang.has_value();
        Evidence evidence =
            pulse->has_failures ? evidence_from(view, symbolizer_) : brief_evidence_from(view, symbolizer_);
        evidence.hang = std::move(hang);
        if (pulse->is_alive) look_for_checkpoint(*pulse, watched);
        evidence.job.checkpoint = watched.checkpoint;
        if (evidence.process.ending == record::Ending::unknown) note_that_it_is_alive(evidence, Moment::told_to_stop);
        reports.push_back(report_of(evidence));
        watched.snapshot = folder_.file_of(reports.back(), run_);
    }
    if (!reports.empty()) folder_.store(reports, run_);
}

}  // namespace cudiag

#include "cli/folder/local_records.hpp"

#include <algorithm>
#include <set>
#include <thread>

#include "analyzers/common/draft.hpp"
#include "analyzers/job/merge.hpp"
#include "cli/folder/announce.hpp"
#include "cli/folder/own_report.hpp"
#include "sources/record/evidence.hpp"
#include "sources/record/hang.hpp"
#include "sources/record/job.hpp"
#include "sources/site/advice_file.hpp"

namespace cudiag {
namespace {

constexpr std::chrono::milliseconds between_looks{300};

struct LocalRecord {
    fs::path file;
    Run run;
    ReportFolder folder;
    bool has_chosen_folder;
};

std::vector<LocalRecord> local_records(const fs::path& wanted, bool are_alive) {
    std::vector<LocalRecord> records;
    for (const fs::path& file : find_records()) {
        try {
            if (is_supervised(file) || is_locked(file) != are_alive) continue;
            const RecordView view = read_record(file);
            const record::Header& header = view.header();
            const Run run = Run::of(header.pid, header.started_ms, placement_of(view));
            const fs::path working_folder = view.text(header.working_folder), chosen = view.text(header.report_folder);
            const ReportFolder folder = ReportFolder::for_run(run, working_folder, chosen);
            if (wanted.empty() ? resolved(working_folder) == resolved(".")
                               : resolved(folder.path()) == resolved(wanted))
                records.push_back({file, run, folder, !chosen.empty()});
        } catch (const UserError&) {
            continue;  // it is no record, or has just gone
        }
    }
    return records;
}

bool is_same_process(const fs::path& file, const Report& report, const Run& run) {
    const ProcessFile one = ProcessFile::named(file), other = ProcessFile::of(report, run);
    return one.host == other.host && one.process == other.process;
}

// A snapshot, taken while the process lived, knows how long it had waited.
bool has_snapshot(const Report& report, const LocalRecord& record) {
    return std::ranges::any_of(record.folder.files(),
                               [&](const fs::path& file) { return is_same_process(file, report, record.run); });
}

struct Killed {
    const LocalRecord* record;
    Report report;
    bool is_one_of_many;
    bool has_unknown_end;
};

Killed diagnose_killed(const LocalRecord& record, Symbolizer& symbolizer) {
    const RecordView view = read_record(record.file);
    Evidence evidence = evidence_from(view, symbolizer);
    // If a signal's handler saw the end, it has said what there was to say.
    const bool is_end_known = view.header().interrupted_ms != 0 || view.header().ending != record::Ending::unknown;
    const StreamWatch watch = StreamWatch::in_record(view, monotonic_ms());
    const bool has_unknown_end = !is_end_known && watch.may_hang() && view.fault() == nullptr;
    if (has_unknown_end) evidence.hang = read_hang(view, watch, symbolizer);
    if (evidence.hang) evidence.hang->has_unknown_end = true;
    Report report = report_of(evidence);
    if (has_unknown_end && !evidence.hang && !evidence.job.communicators.empty())
        report.notes.push_back(sentence("hang.killed_in_collective", {{"pid", std::to_string(evidence.process.pid)}}));
    const bool has_only_that = has_unknown_end && report.findings.empty();
    return {&record, std::move(report), is_one_of_many(view), has_only_that};
}

// Whether it went into the folder, beside the present run's files.
bool store_killed(const Killed& killed) {
    const auto& [file, run, folder, has_chosen_folder] = *killed.record;
    if (!has_news(killed.report) || killed.has_unknown_end) {
        const bool is_wanted = has_news(killed.report) || (killed.is_one_of_many && !folder.files().empty());
        if (!is_wanted || has_snapshot(killed.report, *killed.record)) return false;
    }
    if (folder.rerun_ms() > run.started_ms && folder.files().empty()) {
        folder.add_to_earlier(killed.report, run);
        return false;
    }
    folder.store({killed.report}, run);
    return true;
}

// Without a long wait, a rank may only be between two collectives.
bool has_stopped_calling_nccl(const Job& job, const StreamWatch& watch) {
    std::int64_t latest_ms = 0;
    for (const Communicator& one : job.communicators) {
        latest_ms = std::max(latest_ms, one.creation.enqueued_ms);
        for (const Collective& call : one.latest) latest_ms = std::max(latest_ms, call.enqueued_ms);
    }
    return latest_ms != 0 && watch.stall_ms() > 0 && watch.at_ms() - latest_ms >= watch.stall_ms();
}

// Two looks tell whether a stream is moving.
std::vector<StreamWatch> watches_of(const std::vector<LocalRecord>& records) {
    std::vector<StreamWatch> watches;
    watches.reserve(records.size());
    for (const LocalRecord& record : records) watches.emplace_back(read_record(record.file).header().stall_ms);
    for (const auto pause : {std::chrono::milliseconds(0), between_looks}) {
        std::this_thread::sleep_for(pause);
        for (std::size_t at = 0; at < records.size(); ++at) {
            if (const auto pulse = read_pulse(records[at].file)) watches[at].look(*pulse);
        }
    }
    return watches;
}

// Ranks that have ended, and those of other nodes, may have left reports.
void add_stored_ranks(const std::vector<LocalRecord>& records, std::vector<Report>& reports) {
    std::set<fs::path> files;
    for (const LocalRecord& record : records)
        std::ranges::copy(record.folder.files(), std::inserter(files, files.end()));
    const std::vector<Report> living = reports;
    for (const fs::path& file : files) {
        Report stored = load_report(file);
        const auto is_itself = [&](const Report& one) { return is_same_process(file, one, records.front().run); };
        const auto is_of_job = [&](const Report& one) {
            const Job& job = one.processes.at(0).job;
            return !stored.processes.empty() && !job.id.empty() && stored.processes[0].job.id == job.id;
        };
        if (std::ranges::none_of(living, is_itself) && std::ranges::any_of(living, is_of_job))
            reports.push_back(std::move(stored));
    }
}

std::optional<Report> report_on(const std::vector<LocalRecord>& records) {
    const std::vector<StreamWatch> watches = watches_of(records);
    Symbolizer symbolizer;
    std::vector<Report> reports;
    bool has_hang = false, has_stalled_rank = false;
    for (std::size_t at = 0; at < records.size(); ++at) {
        const RecordView view = read_record(records[at].file);
        std::optional<Hang> hang = read_hang(view, watches[at], symbolizer);
        if (!hang && !is_one_of_many(view)) continue;
        Evidence evidence = evidence_from(view, symbolizer);
        const bool is_stalled = has_stopped_calling_nccl(evidence.job, watches[at]);
        note_that_it_is_alive(evidence, hang || is_stalled ? Moment::stalled : Moment::running);
        has_hang = has_hang || hang || (is_stalled && watches[at].has_long_wait());
        has_stalled_rank = has_stalled_rank || is_stalled;
        evidence.hang = std::move(hang);
        reports.push_back(report_of(evidence));
    }
    if (!has_hang && !has_stalled_rank) return std::nullopt;
    add_stored_ranks(records, reports);
    Report merged = merge_reports(reports, site_advice());
    if (merged.findings.empty() || (!has_hang && merged.findings[0].confidence == Confidence::possible))
        return std::nullopt;
    if (lacks_ranks(merged)) merged.notes.push_back(sentence("hang.this_node_only"));
    return merged;
}

}  // namespace

fs::path resolved(const fs::path& path) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored) / "";
}

std::vector<Report> recover_killed_processes(const fs::path& wanted) {
    const std::vector<LocalRecord> records = local_records(wanted, false);
    Symbolizer symbolizer;
    std::vector<Killed> all;
    for (const LocalRecord& record : records) {
        try {
            all.push_back(diagnose_killed(record, symbolizer));
        } catch (const UserError&) {
            continue;  // another `cudiag report` has taken it
        }
    }
    // The others are of use only beside these.
    std::ranges::stable_partition(all, [](const Killed& one) { return has_news(one.report); });
    std::vector<Report> unstored;
    for (const Killed& killed : all) {
        bool is_out_of_sight = false;
        try {
            is_out_of_sight = store_killed(killed) && wanted.empty() && killed.record->has_chosen_folder;
            unlink(killed.record->file.c_str());
        } catch (const UserError&) {
            is_out_of_sight = true;
        }
        if (is_out_of_sight && has_news(killed.report)) unstored.push_back(killed.report);
    }
    return unstored;
}

std::optional<Report> report_on_hanging_processes(const fs::path& wanted) {
    const std::vector<LocalRecord> records = local_records(wanted, true);
    try {
        return records.empty() ? std::nullopt : report_on(records);
    } catch (const UserError&) {
        return std::nullopt;  // a process has ended meanwhile
    }
}

}  // namespace cudiag

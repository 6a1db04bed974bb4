#include "analyzers/culprit/lapses.hpp"

#include <algorithm>
#include <array>

namespace cudiag {
namespace {

namespace lapse = record::lapse;

struct Excuse {
    record::Lapses lapse;
    const char* reason;
    const char* remedy;  // may be null
};

constexpr auto excuses = std::to_array<Excuse>({
    {lapse::deadline, "lapse.deadline", "lapse.fix_deadline"},
    {lapse::gate, "lapse.gate", nullptr},
    {lapse::capture, "lapse.capture", "run_without_graph"},
    {lapse::no_stream_slot, "lapse.no_stream_slot", "lapse.fix_streams"},
    {lapse::markers_refused, "lapse.markers_refused", nullptr},
    {lapse::not_pinned, "lapse.not_pinned", nullptr},
    {lapse::one_queue, "lapse.one_queue", "lapse.fix_one_queue"},
    {lapse::sparse_markers, "lapse.sparse_markers", "lapse.fix_sparse_markers"},
    {lapse::long_queue, "lapse.long_queue", nullptr},
    {lapse::unexplained, "lapse.unexplained", nullptr},
});

bool share_stream(const Launch& one, const Launch& other) {
    constexpr std::uint64_t per_thread_stream = 2;
    return one.stream == other.stream && one.device == other.device &&
           (one.stream != per_thread_stream || one.thread == other.thread);
}

}  // namespace

void explain_doubt(Draft& draft, const Process& process, std::span<const Launch* const> suspects) {
    const Mode mode = process.mode;
    const Launch& first = *suspects.front();
    record::Lapses lapses = 0;
    for (const Launch* launch : suspects) lapses |= launch->lapses;
    const std::size_t said = draft.finding().evidence.size();
    if (!std::ranges::all_of(suspects, [&](const Launch* one) { return share_stream(*one, first); }))
        draft.evidence("lapse.overlapping_work");
    for (const Excuse& excuse : excuses) {
        if ((lapses & excuse.lapse) == 0) continue;
        draft.evidence(excuse.reason);
        if (excuse.remedy != nullptr) draft.fix(excuse.remedy);
    }
    if (mode == Mode::off) draft.evidence("lapse.mode_off");
    if (draft.finding().evidence.size() == said) {
        const bool has_one_thread =
            std::ranges::all_of(suspects, [&](const Launch* one) { return one->thread == first.thread; });
        draft.evidence(has_one_thread ? "lapse.not_told_apart" : "lapse.threads");
    }
    // Waiting would not have been allowed either.
    if (mode != Mode::sync && (lapses & lapse::capture) == 0) draft.fix("run_in_sync_mode");
}

void explain_gaps(Draft& draft, const Evidence& evidence, const Launch& launch) {
    const bool is_alone = evidence.fault->suspects.size() == 1;
    if (is_alone && launch.has_marker && (launch.lapses & lapse::deadline) != 0) draft.evidence("lapse.found_late");
    if ((launch.lapses & lapse::no_room) != 0) draft.evidence("lapse.no_room");
    if (evidence.process.has_unknown_python && launch.site.python.empty())
        draft.set("python", evidence.process.python_version).evidence("lapse.unknown_python");
}

void explain_missing_value(Draft& draft, const Evidence& evidence, const Launch& launch) {
    if ((launch.lapses & lapse::values_scanned_in_part) != 0) {
        draft.evidence("lapse.scanned_in_part").fix("lapse.fix_scan");
        return;
    }
    const bool is_sync = evidence.process.mode == Mode::sync;
    const bool is_cut = (launch.lapses & lapse::values_staged_in_part) != 0;
    const bool is_unread = (launch.lapses & lapse::values_unread) != 0;
    if (is_cut && !is_unread) draft.evidence(is_sync ? "lapse.staged_in_sync" : "lapse.staged_in_part");
    if (is_unread) draft.evidence("lapse.values_unread");
    if (!is_sync) draft.fix("run_for_value");
    if (is_sync && (is_cut || is_unread) && (launch.lapses & lapse::deadline) != 0) draft.fix("lapse.fix_deadline");
}

}  // namespace cudiag

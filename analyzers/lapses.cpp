#include "analyzers/lapses.hpp"

#include <algorithm>

#include "analyzers/text.hpp"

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

void set_limits(Draft& draft, const Process& process) {
    constexpr std::int64_t larger = 10;
    draft.set("deadline", process.deadline_ms).set("longer_deadline", larger * process.deadline_ms);
    draft.set("scanned", process.scan_mib).set("more_scanned", larger * process.scan_mib);
}

void fix_once(Draft& draft, const std::string& key) {
    if (std::ranges::count(draft.finding().fixes, draft.sentence(key)) == 0) draft.fix(key);
}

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
    set_limits(draft, process);
    const std::size_t said = draft.finding().evidence.size();
    if (!std::ranges::all_of(suspects, [&](const Launch* one) { return share_stream(*one, first); }))
        draft.evidence("lapse.overlapping_work");
    for (const Excuse& excuse : excuses) {
        if ((lapses & excuse.lapse) == 0) continue;
        draft.evidence(excuse.reason);
        if (excuse.remedy != nullptr) fix_once(draft, excuse.remedy);
    }
    if (mode == Mode::off) draft.evidence("lapse.mode_off");
    if (draft.finding().evidence.size() == said) {
        const bool has_one_thread =
            std::ranges::all_of(suspects, [&](const Launch* one) { return one->thread == first.thread; });
        draft.evidence(has_one_thread ? "lapse.not_told_apart" : "lapse.threads");
    }
    // Waiting would not have been allowed either.
    if (mode != Mode::sync && (lapses & lapse::capture) == 0) fix_once(draft, "run_in_sync_mode");
}

void explain_gaps(Draft& draft, const Evidence& evidence, const Launch& launch) {
    set_limits(draft, evidence.process);
    const bool is_alone = evidence.fault->suspects.size() == 1;
    if (is_alone && launch.has_marker && (launch.lapses & lapse::deadline) != 0) draft.evidence("lapse.found_late");
    if ((launch.lapses & lapse::no_room) != 0) draft.evidence("lapse.no_room");
    if (evidence.process.has_unknown_python && launch.site.python.empty())
        draft.set("python", evidence.process.python_version).evidence("lapse.unknown_python");
}

void explain_missing_value(Draft& draft, const Evidence& evidence, const Launch& launch) {
    set_limits(draft, evidence.process);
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
    if (is_sync && (is_cut || is_unread) && (launch.lapses & lapse::deadline) != 0)
        fix_once(draft, "lapse.fix_deadline");
}

void explain_blind_spots(Draft& draft, const Evidence& evidence) {
    const std::string& layer = evidence.process.layer_ahead;
    if (layer.empty()) return;
    draft.fact("layer", layer).set("layer", std::string(file_name(layer)));
    draft.evidence("lapse.layer_ahead").fix("lapse.fix_layer_ahead");
}

bool is_shared_through_mps(const Evidence& evidence) {
    const std::vector<Gpu> gpus = evidence.machine.visible.value_or(std::vector<Gpu>());
    // Drivers up to 535 do not say, but the server is then among the GPU's processes.
    const auto is_server = [&](const GpuProcess& one) {
        return contains(one.name, "nvidia-cuda-mps") && std::ranges::count(gpus, one.gpu_uuid, &Gpu::uuid) != 0;
    };
    return std::ranges::any_of(gpus, &Gpu::uses_mps) ||
           std::ranges::any_of(evidence.machine.processes.value_or(std::vector<GpuProcess>()), is_server);
}

}  // namespace cudiag

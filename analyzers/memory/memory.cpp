#include "analyzers/memory/memory.hpp"

#include <algorithm>
#include <ranges>

#include "analyzers/common/draft.hpp"
#include "analyzers/common/gpus.hpp"
#include "analyzers/memory/holders.hpp"
#include "analyzers/memory/verdict.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// What a context, with its loaded code, can take without any allocation.
constexpr std::uint64_t largest_context = std::uint64_t{2} << 30;
constexpr std::size_t most_rows = 4;

std::optional<std::uint64_t> requested_bytes(const FailedCall& call) {
    for (const char* name :
         {"cudaMalloc", "cudaMallocAsync", "cudaMallocFromPoolAsync", "cudaMallocManaged", "cuMemAlloc",
          "cuMemAllocAsync", "cuMemAllocFromPoolAsync", "cuMemAllocManaged", "cuMemCreate"}) {
        if (call.function == name && call.arguments.size() > 1) return call.arguments[1];
    }
    return std::nullopt;
}

// The other processes on the call's GPU, the largest first. They are looked up after the failure.
std::vector<GpuProcess> neighbours(const Evidence& evidence, const FailedCall& call) {
    const auto& gpus = evidence.machine.visible;
    const auto device = static_cast<std::size_t>(std::max(call.device, 0));
    if (!gpus || device >= gpus->size() || (call.device < 0 && gpus->size() > 1)) return {};
    std::vector<GpuProcess> others = evidence.machine.processes.value_or(std::vector<GpuProcess>());
    std::erase_if(others, [&](const GpuProcess& one) {
        return one.gpu_uuid != (*gpus)[device].uuid || one.is(evidence.process.pid);
    });
    std::ranges::stable_sort(others, std::ranges::greater(), &GpuProcess::used_bytes);
    return others;
}

// Only the framework knows what its allocator holds unused, and it says so in its error. The rest is measured.
Budget budget_of(const Evidence& evidence, const FailedCall& call, std::uint64_t listed) {
    const std::optional<MemoryFigures> figures = evidence.output ? evidence.output->out_of_memory : std::nullopt;
    const std::optional<Budget> stated = figures && figures->requested ? budget_from(*figures) : std::nullopt;
    Budget budget = stated.value_or(Budget{requested_bytes(call).value_or(0), call.free_bytes, call.total_bytes});
    budget.is_measured = true;
    if (!call.holdings) return budget;
    const std::uint64_t not_ours =
        call.total_bytes - std::min(call.total_bytes, call.free_bytes + call.holdings->bytes);
    const std::uint64_t theirs = std::min(listed, not_ours);
    budget.holders_are_known = is_much(theirs, call.total_bytes);
    // A container hides other processes.
    const bool is_unexplained =
        call.holdings->is_complete && not_ours > std::max(largest_context, call.total_bytes / 2);
    budget.elsewhere = std::min(budget.elsewhere, not_ours);
    if (budget.holders_are_known || is_unexplained) budget.elsewhere = budget.holders_are_known ? theirs : not_ours;
    return budget;
}

// Null unless it is of this call's GPU.
const MemoryCensus* census_after(const Evidence& evidence, const FailedCall& call) {
    const std::optional<MemoryCensus>& census = evidence.companion.census;
    return census && census->device == call.device && whole_of(*census) != 0 ? &*census : nullptr;
}

// Else the allocator keeps much unused, or another library has the memory.
bool tells_most(const MemoryCensus* census, const FailedCall& call) {
    return census != nullptr && call.holdings && whole_of(*census) >= call.holdings->bytes / 2;
}

void describe_room(Draft& draft, const FailedCall& call, const MemoryCensus* census) {
    draft.bytes("free", call.free_bytes).bytes("total", call.total_bytes).evidence("memory.room");
    if (!call.holdings) return;
    std::vector<std::string> rows;
    for (const Holding& holding : call.holdings->largest | std::views::take(most_rows)) {
        draft.set("bytes", byte_size(holding.bytes)).set("place", place_of(Site{.user = holding.place}));
        draft.set("allocations", counted(static_cast<std::int64_t>(holding.count), "allocation"));
        rows.push_back(draft.sentence("memory.site_row"));
    }
    draft.fact("held_bytes", call.holdings->bytes)
        .set("held", (call.holdings->is_complete ? "" : "at least ") + byte_size(call.holdings->bytes));
    if (!rows.empty()) draft.fact("held_by_site", rows);
    // The lines at which PyTorch's allocator happened to ask for more say less than the holders do.
    if (!tells_most(census, call))
        draft.set("rows", join(rows, "\n")).evidence(rows.empty() ? "memory.held_nothing" : "memory.held");
    if (census != nullptr) describe_holders(draft, *census);
}

void describe_neighbours(Draft& draft, const std::vector<GpuProcess>& others) {
    std::vector<std::string> rows;
    for (const GpuProcess& process : others | std::views::take(most_rows)) {
        draft.set("pid", process.pid).set("name", process.name.empty() ? "name hidden" : process.name);
        if (process.has_foreign_id) draft.set("name", draft.sentence("memory.foreign_id"));
        rows.push_back(draft.set("bytes", process.used_bytes ? byte_size(*process.used_bytes) : "an unknown amount")
                           .sentence("memory.process_row"));
    }
    draft.fact("other_processes", rows).bytes("others", bytes_held_by(others));
    draft.set("rows", join(rows, "\n")).set("pid", others.front().pid);
    draft.evidence(others.front().has_foreign_id ? "memory.others_or_this" : "memory.others");
}

void describe_fragments(Draft& draft, const Budget& budget, const Process& process) {
    draft.bytes("unused", budget.idle).set("request", byte_size(budget.requested));
    draft.summary("summary_figures").evidence("framework_says");
    const bool is_expandable = std::ranges::any_of(
        process.variables, [](const auto& one) { return contains(one.second, "expandable_segments:True"); });
    draft.fix(is_expandable ? "fix_order" : "fix");
}

bool may_stand_for_no_room(const FailedCall& call) {
    return !uses_cuda_codes(call.status.library) && !contains(call.status.name, "HOST_ALLOC") &&
           contains_any(call.status.name, {"ALLOC", "NOT_INITIALIZED", "CUDNN_STATUS_INTERNAL_ERROR"});
}

// Something other than the GPU said no.
bool would_have_fitted(const FailedCall& call, std::optional<std::uint64_t> request) {
    return request && call.free_bytes > little_room && *request < call.free_bytes - little_room;
}

Finding describe_refusal(const Evidence& evidence, const FailedCall& call, std::uint64_t request) {
    const Process& process = evidence.process;
    Draft draft("out-of-memory", Confidence::likely, call);
    draft.fact("requested_bytes", request).set("request", byte_size(request));
    describe_room(draft.set("device", std::max(call.device, 0)).summary("summary_refused"), call,
                  census_after(evidence, call));
    const std::string& layer = process.layer_ahead.empty() ? process.layer_beneath : process.layer_ahead;
    if (layer.empty()) return draft.fix("fix_limit").finding();
    draft.fact("layer", layer).set("layer", file_name(layer));
    return draft.evidence("layer").fix("fix_quota").finding();
}

void suggest_making_room(Draft& draft, const FailedCall& call, std::uint64_t request, const MemoryCensus* census) {
    if (tells_most(census, call) && request <= call.total_bytes && suggest_for_holders(draft, *census)) return;
    if (request > INT64_MAX) {
        draft.fix("fix_negative");
    } else if (call.total_bytes == 0) {
        draft.fix().fix("fix_others");
    } else if (request > call.total_bytes) {
        draft.fix("fix_too_large");
    } else if (request > call.free_bytes) {
        draft.set("missing", byte_size(request - call.free_bytes)).fix("fix_missing");
    } else {
        draft.fix();
    }
}

MemoryVerdict shortage_behind(const FailedCall& call, const Budget& budget, const std::vector<GpuProcess>& others,
                              const MemoryCensus* census) {
    // There was no room even for a context.
    if (!call.holdings && call.device < 0 && bytes_held_by(others) > largest_context)
        return {Shortage::elsewhere, Confidence::likely};
    const MemoryVerdict verdict = judge_memory(budget).front();
    // What grows would soon fill the gaps too.
    if (verdict.shortage == Shortage::fragmented && tells_most(census, call) && has_grown(*census))
        return {Shortage::plain, Confidence::certain};
    return verdict;
}

}  // namespace

std::optional<Finding> analyze_memory(const Evidence& evidence, const FailedCall& call) {
    if (contains(call.function, "Host")) {
        if (!returned(call, status::out_of_memory)) return std::nullopt;
        return Draft("pinned-memory-limit", Confidence::likely, call).summary().fix().fix("fix_limit").finding();
    }
    const bool is_measured = call.total_bytes != 0;
    const bool is_proved = returned(call, status::out_of_memory);
    const bool hints_at_memory = may_stand_for_no_room(call);
    const bool is_nearly_full = is_measured && call.free_bytes < little_room;
    if (!is_proved && (!hints_at_memory || !is_nearly_full)) return std::nullopt;

    const auto request = requested_bytes(call);
    if (would_have_fitted(call, request)) return describe_refusal(evidence, call, *request);
    const std::vector<GpuProcess> others = neighbours(evidence, call);
    const Budget budget = budget_of(evidence, call, bytes_held_by(others));
    const MemoryCensus* census = census_after(evidence, call);
    const MemoryVerdict verdict = shortage_behind(call, budget, others, census);
    Draft draft(verdict.cause(), is_proved ? verdict.confidence : Confidence::likely, call);
    if (request && *request <= INT64_MAX) draft.fact("requested_bytes", *request);
    draft.set("request", byte_size(request.value_or(0))).set("device", std::max(call.device, 0));
    if (verdict.shortage == Shortage::fragmented) {
        describe_fragments(draft, budget, evidence.process);
    } else {
        draft.summary(request ? "summary_request" : "summary");
    }
    if (is_measured) describe_room(draft, call, census);
    if (!others.empty()) describe_neighbours(draft, others);
    if (is_measured && hints_at_memory) draft.evidence("memory.no_earlier_fault");
    if (verdict.shortage == Shortage::elsewhere)
        draft.fix(others.empty() || others.front().has_foreign_id ? "fix" : "fix_process");
    if (verdict.shortage == Shortage::plain) suggest_making_room(draft, call, request.value_or(0), census);
    return draft.finding();
}

}  // namespace cudiag

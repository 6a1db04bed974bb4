#include "analyzers/collectives/collectives.hpp"

#include <algorithm>
#include <utility>

#include "analyzers/common/draft.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// The number that follows the first `words` in the text.
std::optional<std::int64_t> number_after(std::string_view text, std::string_view words) {
    const std::size_t found = text.find(words);
    if (found == std::string_view::npos) return std::nullopt;
    text.remove_prefix(found + words.size());
    return parse_integer(text.substr(0, text.find_first_not_of("0123456789")));
}

std::optional<Finding> duplicate_gpu(const Evidence& evidence, const FailedCall& call) {
    const auto own = number_after(call.detail, "Duplicate GPU detected : rank ");
    const auto other = number_after(call.detail, " and rank ");
    if (call.status.name != "ncclInvalidUsage" || !own || !other) return std::nullopt;
    const Job& job = evidence.job;
    Draft draft("duplicate-gpu", Confidence::certain, call);
    draft.set("first", std::min(*own, *other)).set("second", std::max(*own, *other)).summary("summary_ranks");
    draft.fact("other_rank", *other);
    draft.set("variable", job.local_rank_variable.empty() ? "LOCAL_RANK" : job.local_rank_variable);
    if (const auto gpu = std::ranges::find(job.gpus, call.device, &UsedGpu::device); gpu != job.gpus.end()) {
        draft.fact("device", gpu->device).fact("uuid", gpu->uuid);
        draft.set("physical", gpu->physical).set("name", gpu->name).evidence("gpu");
    }
    const auto visible = static_cast<std::int64_t>(evidence.machine.visible ? evidence.machine.visible->size() : 0);
    draft.set("visible", counted(visible, "GPU")).set("limit", visible);
    if (job.local_rank && visible > 0) draft.set("local_rank", *job.local_rank).evidence("local_rank");
    if (visible == 1 || (visible > 0 && job.local_rank >= visible)) return draft.fix("fix_too_few").finding();
    return draft.fix(evidence.process.pytorch_version.empty() ? "fix_native" : "fix_python").finding();
}

// NCCL has the same words for a segment that it cannot register, so the lack of room needs proof.
std::optional<Finding> small_shared_memory(const Evidence& evidence, const FailedCall& call) {
    if (call.status.name != "ncclSystemError" ||
        !contains_any(call.detail, {"creating shared memory", "extend /dev/shm"}))
        return std::nullopt;
    const std::uint64_t size = evidence.job.shared_memory_size;
    const std::uint64_t free = std::min(evidence.job.shared_memory_free, size);
    auto request = number_after(call.detail, "(size ");
    if (!request) request = number_after(call.detail, " to ");
    const bool is_measured = request && size != 0 && std::cmp_less(free, *request);
    if (!is_measured && !contains(call.detail, "No space left")) return std::nullopt;

    Draft draft("shared-memory-too-small", Confidence::certain, call);
    if (request) draft.fact("requested", *request).set("request", byte_size(static_cast<std::uint64_t>(*request)));
    draft.summary(request ? "summary_request" : "summary");
    if (size == 0) return draft.evidence("library_says").fix().fix("fix_disable").finding();
    constexpr std::uint64_t gibibyte = 1 << 30;
    draft.fact("total", size).fact("free", free);
    draft.set("size", byte_size(size)).set("free", byte_size(free)).set("used", byte_size(size - free));
    draft.evidence("space");
    if (size == 64 << 20) draft.evidence("docker");
    if (size >= gibibyte) draft.fix("fix_full");
    draft.set("wanted", std::max<std::uint64_t>(2 * size / gibibyte, 8));
    return draft.fix("fix_size").fix("fix_disable").finding();
}

// Only what a peer's death cannot bring about: that gives a refused or closed connection.
std::optional<Finding> no_network(const Evidence& /*evidence*/, const FailedCall& call) {
    if (contains(call.detail, "ibv_reg_mr") && contains(call.detail, "Cannot allocate memory")) {
        Draft draft("pinned-memory-limit", Confidence::likely, call);
        return draft.summary().evidence("library_says").fix("fix_limit").finding();
    }
    if (!contains_any(call.detail, {"no socket interface found", "No route to host", "Network is unreachable"}))
        return std::nullopt;
    return Draft("network-failure", Confidence::likely, call).summary().evidence("library_says").fix().finding();
}

std::optional<Finding> lost_peer(const Evidence& evidence, const FailedCall& call) {
    const bool was_cut_off = contains_any(call.detail, {"closed by remote", "reset by peer", "Broken pipe"});
    if (call.status.name != "ncclRemoteError" && !(may_be_caused_by_peer(call.status.name) && was_cut_off))
        return std::nullopt;
    Draft draft("collective-timeout", Confidence::likely, call);
    draft.summary("summary_lost");
    Origin& origin = draft.finding().origin;
    origin.exact = false;
    origin.only_surfaced = true;
    for (const Communicator& communicator : evidence.job.communicators) {
        const Collective* waiting = oldest_unfinished(communicator);
        if (waiting == nullptr || communicator.state == record::Membership::closed) continue;
        if (!origin.site.user) origin.site.user = waiting->place;  // a watchdog's thread has no place of its own
        draft.finding().evidence.push_back(describe_progress("this rank", communicator));
    }
    if (!call.detail.empty()) draft.evidence("library_says");
    return draft.fix("fix_lost").finding();
}

const Collective* numbered(const Communicator& communicator, std::int64_t number) {
    const auto found = std::ranges::find(communicator.latest, number, &Collective::number);
    return number > 0 && found != communicator.latest.end() ? &*found : nullptr;
}

}  // namespace

std::optional<Finding> analyze_cluster(const Evidence& evidence, const FailedCall& call) {
    if (call.status.library != Library::nccl) return std::nullopt;
    for (const auto analyze : {duplicate_gpu, small_shared_memory, no_network, lost_peer}) {
        if (auto finding = analyze(evidence, call)) return finding;
    }
    return std::nullopt;
}

bool may_be_caused_by_peer(std::string_view status) {
    return status == "ncclRemoteError" || status == "ncclSystemError" || status == "ncclInternalError";
}

const Collective* oldest_unfinished(const Communicator& communicator) {
    if (communicator.state == record::Membership::joining) return &communicator.creation;
    const auto found = std::ranges::find(communicator.latest, false, &Collective::finished);
    return found != communicator.latest.end() ? &*found : nullptr;
}

std::string describe(const Collective& collective) {
    return collective.operation + (collective.number > 0 ? " #" + std::to_string(collective.number) : "");
}

std::string describe_with_place(const Communicator& communicator, std::int64_t number) {
    const Collective* known = numbered(communicator, number);
    if (known == nullptr) return number > 0 ? "#" + std::to_string(number) : "none";
    return describe(*known) + (known->place ? " at " + place_of(*known->place) : "");
}

std::string describe_progress(const std::string& who, const Communicator& communicator) {
    Draft words("collective-timeout", Confidence::possible);
    words.set("who", who).set("enqueued", describe_with_place(communicator, communicator.enqueued));
    words.set("completed", describe_with_place(communicator, communicator.completed));
    return words.sentence(communicator.enqueued > 0 ? "progress" : "progress_none");
}

}  // namespace cudiag

#include "analyzers/job/hang.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "analyzers/collectives/collectives.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/job/dead_rank.hpp"
#include "analyzers/job/waits.hpp"
#include "names/symbols.hpp"

namespace cudiag {
namespace {

using WaitKind = Wait::Kind;
using record::Ending;

constexpr std::int64_t shortest_hang_ms = 500;
constexpr std::int64_t long_wait_ms = 60'000;
constexpr std::size_t most_positions = 4;

std::int64_t waited_ms(const Participant& one) {
    const std::int64_t observed = one.member->job.observed_ms;
    return observed > one.collective->enqueued_ms ? observed - one.collective->enqueued_ms : 0;
}

bool is_past_its_pace(const Participant& one) {
    return waited_ms(one) >= shortest_hang_ms && waited_ms(one) / 2 >= one.member->job.pace_ms;
}

// NCCL failed, or a watchdog ended the wait.
bool gave_up(const Participant& one) {
    const bool was_aborted =
        one.communicator->state == record::Membership::aborted || record::ended_by(*one.member, SIGABRT);
    return !one.member->nccl_status.empty() || (was_aborted && is_past_its_pace(one));
}

bool is_stuck(const Participant& one) {
    return gave_up(one) || one.member->job.moment == Moment::stalled ||
           (waited_ms(one) >= long_wait_ms && is_past_its_pace(one) && one.member->ending != Ending::exited);
}

bool ended_by_itself(const Participant& one) {
    const Member& member = *one.member;
    const bool was_told = record::ended_by(member, SIGTERM) || record::ended_by(member, SIGINT);
    return member.job.moment == Moment::ended && member.ending != Ending::unknown && !was_told;
}

bool is_dead(const Wait& wait) { return !wait.culprits.empty() && std::ranges::all_of(wait.culprits, ended_by_itself); }

// PyTorch's watchdog also aborts the rank that is behind, once it hears of the others' timeout.
bool was_aborted_with_others(const Wait& wait) {
    return wait.culprits[0].member->ending_code == SIGABRT && std::ranges::any_of(wait.waiters, gave_up);
}

bool is_saving(const Participant& one) { return !one.member->job.checkpoint.empty(); }

// A job that was stopped in one of its usual pauses, or at its time limit, had not failed.
bool is_only_a_pause(const Wait& wait) {
    if (wait.kind != WaitKind::behind || std::ranges::any_of(wait.waiters, gave_up)) return false;
    const auto has_paused_so_before = [](const Participant& one) {
        return waited_ms(one) < one.member->job.longest_pause_ms;
    };
    const auto is_cut_short = [](const Participant& one) { return one.member->job.is_at_time_limit && !is_stuck(one); };
    return std::ranges::all_of(wait.culprits, is_saving) || std::ranges::all_of(wait.waiters, has_paused_so_before) ||
           std::ranges::all_of(wait.waiters, is_cut_short);
}

// Ranks of a busy job are always a little apart, and a collective may finish unseen.
std::optional<Confidence> confidence_in(const Wait& wait) {
    if (wait.kind == WaitKind::diverged || (wait.kind == WaitKind::behind && is_dead(wait))) return Confidence::certain;
    if (is_only_a_pause(wait)) return std::nullopt;
    if (std::ranges::any_of(wait.waiters, is_stuck))
        return wait.kind == WaitKind::all_joined ? Confidence::possible : Confidence::likely;
    const auto may_be_stuck = [&](const Participant& one) {
        return is_past_its_pace(one) && (wait.kind == WaitKind::behind || one.member->ending != Ending::exited);
    };
    return std::ranges::any_of(wait.waiters, may_be_stuck) ? std::optional(Confidence::possible) : std::nullopt;
}

void add_positions(Draft& draft, const std::vector<Participant>& participants) {
    std::map<std::pair<std::int64_t, std::int64_t>, std::vector<Participant>> alike;
    for (const Participant& one : participants) {
        const Communicator* joined = one.communicator;
        alike[joined != nullptr ? std::pair(joined->enqueued, joined->completed) : std::pair(-1L, -1L)].push_back(one);
    }
    std::size_t count = 0;
    for (const auto& [position, group] : alike) {
        if (count++ == most_positions) break;
        const std::string who = name_of(members_of(group));
        if (group[0].communicator == nullptr) {
            draft.set("who", who).evidence("never_joined");
        } else if (position.first > 0 || group[0].collective == nullptr) {
            draft.finding().evidence.push_back(describe_progress(who, *group[0].communicator));
        }
    }
}

void describe_culprit(Draft& draft, const Wait& wait) {
    const Participant& culprit = wait.culprits[0];
    const Member& member = *culprit.member;
    draft.set("who", name_of(Members{&member})).set("culprit", name_of(Members{&member}));
    draft.set("host", member.host).set("pid", member.pid).set("code", member.ending_code);
    std::optional<Frame> last = member.job.last_launch;
    if (last && wait.kind != WaitKind::diverged) draft.set("place", place_of(*last)).evidence("last_launch");
    if (!last && culprit.communicator != nullptr && !culprit.communicator->latest.empty())
        last = culprit.communicator->latest.back().place;
    const bool has_called = culprit.communicator != nullptr && culprit.communicator->enqueued > 0;
    draft.set("last_place", last ? place_of(*last) : draft.sentence(has_called ? "its_last_call" : "its_start"));
    if (ended_by_itself(culprit) && wait.kind != WaitKind::diverged)
        draft.evidence(member.ending == Ending::exited ? "exited" : "signalled");
    if (is_saving(culprit)) draft.set("checkpoint", member.job.checkpoint).evidence("saving").fix("fix_saving");
    if (culprit.communicator == nullptr) return;
    draft.fact("last_enqueued", culprit.communicator->enqueued).fact("last_completed", culprit.communicator->completed);
}

void describe_ddp(Draft& draft, const Wait& wait) {
    const bool is_culprits = wait.kind == WaitKind::diverged && !wait.waiters[0].collective->is_ddps;
    const Collective& call = *(is_culprits ? wait.culprits : wait.waiters)[0].collective;
    if (!call.is_ddps) return;
    draft.set("ddp_call", describe(call)).evidence("by_ddp");
    // The step that one rank took too many says more than what the others did after their loop.
    if (wait.kind == WaitKind::diverged && call.place) draft.finding().origin.site.user = call.place;
}

// Such a rank leaves its loop, and then ends well, goes on alone, or calls what comes after the loop.
bool may_have_run_out_of_batches(const Wait& wait) {
    if (wait.kind == WaitKind::diverged)
        return wait.culprits[0].collective->is_ddps != wait.waiters[0].collective->is_ddps;
    const auto has_failed = [](const Participant& one) { return ended_by_itself(one) && !one.member->succeeded(); };
    return wait.kind == WaitKind::behind && wait.waiters[0].collective->is_ddps &&
           std::ranges::none_of(wait.culprits, has_failed);
}

// Keys of the catalogue.
struct Wording {
    const char* summary;
    const char* fix;
};

Wording wording_of(const Wait& wait) {
    switch (wait.kind) {
        case WaitKind::diverged: {
            const Collective &odd = *wait.culprits[0].collective, &usual = *wait.waiters[0].collective;
            if (odd.operation != usual.operation) return {"summary_diverged", "fix_diverged"};
            return odd.elements != usual.elements ? Wording{"summary_sizes", "fix_diverged"}
                                                  : Wording{"summary_types", "fix_types"};
        }
        case WaitKind::stuck: return {"summary_stuck", "fix_stuck"};
        case WaitKind::behind:
            if (is_dead(wait)) return {"summary_dead", wait.is_cycle ? "fix" : "fix_dead"};
            return {"summary_behind", wait.is_cycle ? "fix" : "fix_behind"};
        case WaitKind::transfer: return {"summary_transfer", "fix_transfer"};
        case WaitKind::absent: return {"summary_absent", "fix_absent"};
        case WaitKind::all_joined: break;
    }
    return {"summary_all_joined", "fix_all_joined"};
}

// Its facts, summary and place.
void state_hang(Draft& draft, const Wait& wait) {
    const Collective& collective = *wait.waiters[0].collective;
    const Members culprits = members_of(wait.culprits);
    const std::string absent = wait.absent.empty() ? "a rank of its communicator" : name_of(wait.absent);
    draft.fact("operation", collective.operation);
    if (collective.number > 0) draft.fact("number", collective.number);
    if (const std::string waiting = rank_list(ranks_of(members_of(wait.waiters))); !waiting.empty())
        draft.fact("waiting_ranks", waiting);
    std::vector<int> behind = culprits.empty() ? wait.absent : ranks_of(culprits);
    std::ranges::sort(behind);
    if (!behind.empty()) draft.fact("behind_ranks", rank_list(behind)).fact("culprit_ranks", behind);
    draft.set("collective", describe(collective)).set("waiters", name_of(members_of(wait.waiters)));
    draft.set("culprits", culprits.empty() ? absent : name_of(culprits)).set("is", culprits.size() > 1 ? "are" : "is");
    draft.set("absent", absent).set("culprit", absent);

    Origin& origin = draft.finding().origin;
    origin = {.site = {.user = collective.place}, .only_surfaced = wait.kind != WaitKind::diverged};
    if (wait.kind == WaitKind::diverged) {
        const Collective& other = *wait.culprits[0].collective;
        origin = {.site = {.user = other.place}, .exact = true};
        draft.set("other", describe(other)).set("other_elements", other.elements).set("elements", collective.elements);
        draft.set("other_type", other.type).set("type", collective.type).fact("would_repeat", true);
        if (other.operation == collective.operation && other.elements != collective.elements) draft.evidence("sizes");
    }
    draft.summary(wording_of(wait).summary);
}

JobFinding describe_hang(const Wait& wait, Confidence confidence) {
    const Collective& collective = *wait.waiters[0].collective;
    const Members culprits = members_of(wait.culprits);
    Draft draft("collective-timeout", confidence);
    state_hang(draft, wait);
    add_positions(draft, wait.culprits);
    if (!culprits.empty()) describe_culprit(draft, wait);
    add_positions(draft, wait.waiters);
    if (wait.is_cycle) draft.evidence("cycle");
    if (!wait.absent.empty() && !culprits.empty()) draft.evidence("absent");
    const std::int64_t waited = waited_ms(*std::ranges::max_element(wait.waiters, {}, waited_ms));
    draft.set("seconds", fmt::format("{:.1f}", static_cast<double>(waited) / 1000));
    const bool is_sure = confidence != Confidence::possible || std::ranges::any_of(wait.waiters, is_stuck);
    if (waited >= shortest_hang_ms) draft.evidence(is_sure ? "waited" : "may_be_slow");

    describe_ddp(draft, wait);
    if (may_have_run_out_of_batches(wait)) draft.fact("would_repeat", true).fix("fix_join");
    draft.fix(wording_of(wait).fix);
    if (wait.kind == WaitKind::behind && culprits[0]->is_alive() && culprits[0]->pid != 0) {
        const bool is_python = collective.place && collective.place->binary.empty();
        draft.set("tool", is_python ? "py-spy dump --pid" : "gdb -batch -ex bt -p").fix("fix_stack");
    }
    const Member* blamed = culprits.empty() ? nullptr : culprits[0];
    if (wait.kind == WaitKind::behind && is_dead(wait) && has_failed_by_itself(*blamed) &&
        !was_aborted_with_others(wait))
        draft.finding() = describe_dead_rank(*blamed, draft.finding());
    return {draft.finding(), blamed, culprits, culprits.empty() ? wait.absent : std::vector<int>(),
            wait.kind == WaitKind::diverged};
}

// For a release of NCCL that keeps no message.
JobFinding describe_shared_gpu(const std::vector<Participant>& pair) {
    const Member& member = *pair[1].member;
    const Communicator& communicator = *pair[1].communicator;
    const UsedGpu& gpu = *std::ranges::find(member.job.gpus, communicator.device, &UsedGpu::device);
    Draft draft("duplicate-gpu", Confidence::certain);
    draft.finding().origin = {.site = {.user = communicator.creation.place}, .device = gpu.device, .exact = true};
    draft.set("first", std::min(pair[0].communicator->rank, communicator.rank));
    draft.set("second", std::max(pair[0].communicator->rank, communicator.rank)).summary("summary_ranks");
    draft.fact("uuid", gpu.uuid).set("name", gpu.name).set("host", member.host).evidence("shared_gpu").fix();
    return {draft.finding(), &member, members_of(pair)};
}

JobFinding named(JobFinding joint) {
    if (joint.origin != nullptr) name_process(joint.finding.origin, *joint.origin);
    if (!joint.absent.empty()) joint.finding.origin.rank = joint.absent.front();
    return joint;
}

}  // namespace

std::optional<JobFinding> analyze_job(const Members& job) {
    if (const auto pair = find_gpu_shared(job); !pair.empty()) return named(describe_shared_gpu(pair));
    for (const Wait& wait : find_waits(job)) {
        if (const auto confidence = confidence_in(wait)) return named(describe_hang(wait, *confidence));
    }
    return std::nullopt;
}

}  // namespace cudiag

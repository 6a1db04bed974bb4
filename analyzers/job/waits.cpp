#include "analyzers/job/waits.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "analyzers/collectives/collectives.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

using Participants = std::vector<Participant>;
using record::Membership;

const Collective* blocked_in(const Member& member, const Communicator& communicator) {
    return member.succeeded() || communicator.state == Membership::closed ? nullptr : oldest_unfinished(communicator);
}

bool is_blocked(const Participant& one) { return one.collective != nullptr; }

std::map<std::string, Participants> by_communicator(const Members& job) {
    std::map<std::string, Participants> all;
    for (const Member* member : job) {
        for (const Communicator& one : member->job.communicators) {
            if (!one.id.empty() && one.size != 1) all[one.id].push_back({member, &one, blocked_in(*member, one)});
        }
    }
    return all;
}

// A rank in a communicator says which rank of the job it is only if the two agree wherever both are known.
std::vector<int> absent_ranks(const Participants& present) {
    if (present[0].member->is_flight_record) return present[0].communicator->absent;
    std::vector<int> ranks;
    for (const Participant& one : present) {
        if (one.communicator->size != one.member->job.world_size || one.member->rank != one.communicator->rank)
            return {};
        ranks.push_back(one.communicator->rank);
    }
    return ranks_missing(ranks, present[0].communicator->size);
}

// No rank can finish one of these before every rank has enqueued it.
bool needs_all_ranks(const Collective& call) {
    static const Pattern name("(?i)all_?(?:reduce|gather|to_?all)|reduce_?scatter|barrier");
    return name.is_in(call.operation);
}

// What only moves data takes it as bytes, so there a type counts by its width.
std::string type_that_matters(const Collective& call) {
    static const Pattern bits(R"((\d+))");
    const bool is_moved = call.operation.starts_with("nccl") && !contains(call.operation, "Reduce");
    return is_moved ? bits.capture_in(call.type) : call.type;
}

std::optional<Wait> divergence(const Participants& all) {
    std::map<std::int64_t, std::map<std::tuple<std::string, std::int64_t, std::string>, Participants>> calls;
    for (const Participant& one : all) {
        for (const Collective& call : one.communicator->latest) {
            if (call.number == 0) continue;
            const std::string operation = call.operation == "ncclBcast" ? "ncclBroadcast" : call.operation;
            calls[call.number][{operation, call.elements, type_that_matters(call)}].push_back(
                {one.member, one.communicator, &call});
        }
    }
    for (const auto& [number, versions] : calls) {
        if (versions.size() < 2) continue;
        const auto usual = std::ranges::max_element(versions, {}, [](const auto& version) {
            return std::pair(version.second.size(), -version.second[0].communicator->rank);
        });
        Wait wait{Wait::Kind::diverged, usual->second};
        for (const auto& [call, callers] : versions) {
            if (call != usual->first) wait.culprits.insert(wait.culprits.end(), callers.begin(), callers.end());
        }
        return wait;
    }
    return std::nullopt;
}

// Only a watchdog sees each collective end as it does.
std::optional<Wait> standstill(const Participants& all) {
    if (!all[0].member->is_flight_record) return std::nullopt;
    std::int64_t furthest = 0;
    for (const Participant& one : all) furthest = std::max(furthest, one.communicator->completed);
    Wait wait{Wait::Kind::stuck};
    for (const Participant& one : all) {
        const auto is_left_open = [&](const Collective& call) {
            return !call.finished && call.number > 0 && call.number <= furthest && needs_all_ranks(call);
        };
        const auto open = std::ranges::find_if(one.communicator->latest, is_left_open);
        if (open != one.communicator->latest.end()) {
            wait.culprits.push_back({one.member, one.communicator, &*open});
        } else if (is_blocked(one)) {
            wait.waiters.push_back(one);
        }
    }
    return wait.culprits.empty() || wait.waiters.empty() ? std::nullopt : std::optional(wait);
}

std::optional<Wait> lag(const Participants& all) {
    std::int64_t least = INT64_MAX;
    for (const Participant& one : all) least = std::min(least, one.communicator->enqueued);
    Wait wait{Wait::Kind::behind};
    for (const Participant& one : all) {
        const std::vector<Collective>& latest = one.communicator->latest;
        const auto next = std::ranges::find_if(latest, [&](const Collective& call) { return call.number > least; });
        if (one.communicator->enqueued == least) {
            wait.culprits.push_back(one);
        } else if (is_blocked(one) && next != latest.end()) {
            wait.waiters.push_back({one.member, one.communicator, &*next});
        }
    }
    std::ranges::stable_sort(wait.waiters, {}, [](const Participant& one) { return one.collective->number; });
    return wait.waiters.empty() ? std::nullopt : std::optional(wait);
}

void add_transfers(std::vector<Wait>& waits, const Participants& all) {
    std::map<int, const Participant*> by_rank;
    for (const Participant& one : all) by_rank[one.communicator->rank] = &one;
    for (const Participant& one : all) {
        if (!is_blocked(one)) continue;
        for (const Collective& call : one.communicator->latest) {
            const auto peer = by_rank.find(call.peer);
            if (call.finished || call.peer < 0 || peer == by_rank.end() || peer->second == &one) continue;
            waits.push_back({Wait::Kind::transfer, {{one.member, one.communicator, &call}}, {*peer->second}});
        }
    }
}

// No member that is known to the communicator is behind.
Wait wait_for_others(const Participants& all, const std::vector<int>& absent, const Members& job) {
    Wait wait{Wait::Kind::all_joined};
    std::ranges::copy_if(all, std::back_inserter(wait.waiters), is_blocked);
    std::set<int> unheard(absent.begin(), absent.end());
    for (std::size_t at = 0; at < job.size() && !unheard.empty(); ++at) {
        if (job[at]->rank && unheard.erase(*job[at]->rank) != 0) wait.culprits.push_back({job[at], nullptr, nullptr});
    }
    wait.absent.assign(unheard.begin(), unheard.end());
    const bool is_whole = std::cmp_greater_equal(all.size(), all[0].communicator->size);
    if (!is_whole) wait.kind = wait.culprits.empty() ? Wait::Kind::absent : Wait::Kind::behind;
    return wait;
}

// Snapshots are not taken at one moment.
bool has_outdated_member(const Participants& all) {
    std::int64_t joined_by_all = 0;
    for (const Participant& one : all) {
        for (const Collective& call : one.communicator->latest) {
            if (call.finished && call.number > joined_by_all && call.elements > 0 && needs_all_ranks(call))
                joined_by_all = call.number;
        }
    }
    return std::ranges::any_of(all, [&](const Participant& one) {
        return one.member->job.moment != Moment::ended && one.communicator->enqueued < joined_by_all;
    });
}

void add_waits(std::vector<Wait>& waits, const Participants& all, const Members& job) {
    if (std::ranges::none_of(all, is_blocked) || has_outdated_member(all)) return;
    const std::vector<int> absent = absent_ranks(all);
    const std::size_t before = waits.size();
    std::optional<Wait> wait = divergence(all);
    if (!wait) wait = standstill(all);
    if (!wait) wait = lag(all);
    // Those who are behind may themselves be waiting for a rank that has vanished.
    const bool is_doubtful =
        wait && wait->kind == Wait::Kind::behind && !absent.empty() && std::ranges::all_of(wait->culprits, is_blocked);
    if (wait && !is_doubtful) {
        wait->absent = absent;
        waits.push_back(std::move(*wait));
    }
    add_transfers(waits, all);
    if (waits.size() == before) waits.push_back(wait_for_others(all, absent, job));
}

// Ranks that fail together may hold up different groups.
void gather_culprits(std::vector<Wait>& waits) {
    Wait& first = waits.front();
    if (first.is_cycle || first.kind == Wait::Kind::diverged || first.kind == Wait::Kind::transfer) return;
    std::set<const Member*> known;
    for (const Participant& one : first.culprits) known.insert(one.member);
    std::set<int> absent(first.absent.begin(), first.absent.end());
    for (const Wait& other : std::span(waits).subspan(1)) {
        if (other.kind != first.kind || other.is_cycle) break;
        std::ranges::copy_if(other.culprits, std::back_inserter(first.culprits),
                             [&](const Participant& one) { return known.insert(one.member).second; });
        absent.insert(other.absent.begin(), other.absent.end());
    }
    first.absent.assign(absent.begin(), absent.end());
}

}  // namespace

Members members_of(const std::vector<Participant>& participants) {
    Members members;
    for (const Participant& one : participants) members.push_back(one.member);
    return members;
}

std::vector<Wait> find_waits(const Members& job) {
    std::vector<Wait> waits;
    for (const auto& [id, all] : by_communicator(job)) add_waits(waits, all, job);

    // A rank that is behind in one communicator may only be waiting in another.
    std::set<const Member*> held_up;
    for (const Wait& wait : waits) {
        if (wait.culprits.empty() && wait.kind != Wait::Kind::absent) continue;
        for (const Participant& one : wait.waiters) held_up.insert(one.member);
    }
    const auto is_held_up = [&](const Participant& one) { return held_up.contains(one.member); };
    for (Wait& wait : waits) {
        if (wait.culprits.empty() || wait.kind <= Wait::Kind::stuck) continue;
        wait.is_cycle = std::ranges::all_of(wait.culprits, is_held_up);
        if (!wait.is_cycle) std::erase_if(wait.culprits, is_held_up);
    }
    std::ranges::stable_sort(waits, {}, [](const Wait& wait) {
        return std::tuple(wait.kind == Wait::Kind::all_joined, wait.is_cycle, wait.kind, -std::ssize(wait.waiters));
    });
    if (!waits.empty()) gather_culprits(waits);
    return waits;
}

std::vector<Participant> find_gpu_shared(const Members& job) {
    for (const auto& [id, all] : by_communicator(job)) {
        std::map<std::pair<std::string, std::string>, Participant> users;
        for (const Participant& one : all) {
            const auto& gpus = one.member->job.gpus;
            const auto gpu = std::ranges::find(gpus, one.communicator->device, &UsedGpu::device);
            if (gpu == gpus.end() || gpu->uuid.empty() || one.communicator->state != Membership::failed) continue;
            const auto [first, is_new] = users.try_emplace({one.member->host, gpu->uuid}, one);
            if (!is_new && one.member->nccl_status == "ncclInvalidUsage") return {first->second, one};
        }
    }
    return {};
}

}  // namespace cudiag

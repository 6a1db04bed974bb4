#include "analyzers/job/outcomes.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <ranges>
#include <set>

#include "analyzers/collectives/collectives.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/kernel/hang.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Kind = RankGroup::Kind;

const char* key_of(Kind kind) {
    constexpr std::array keys{"job.failed",     "job.diverged",    "job.behind",      "job.missing",
                              "job.stopped_by", "job.waiting_for", "job.nccl_failed", "job.exited",
                              "job.stalled",    "job.stopped",     "job.running",     "job.succeeded"};
    static_assert(keys.size() == static_cast<std::size_t>(Kind::succeeded) + 1);
    return keys.at(static_cast<std::size_t>(kind));
}

// A rank may be several processes, such as a trainer and its helpers. The most telling speaks for it.
Members one_for_each_rank(const Members& job, const std::set<const Member*>& blamed) {
    const auto weight = [&](const Member* member) {
        return std::tuple(!member->cause.empty(), blamed.contains(member), !member->job.communicators.empty(),
                          !member->succeeded());
    };
    std::map<int, const Member*> ranked;
    Members members;
    for (const Member* member : job) {
        if (!member->rank) {
            members.push_back(member);
        } else if (const Member*& known = ranked[*member->rank]; known == nullptr || weight(member) > weight(known)) {
            known = member;
        }
    }
    if (!ranked.empty()) std::erase_if(members, [](const Member* member) { return member->cause.empty(); });
    for (const auto& [rank, member] : ranked) members.push_back(member);
    return members;
}

bool is_waiting(const Member& member) { return std::ranges::any_of(member.job.communicators, oldest_unfinished); }

Kind kind_of(const Member& member, bool has_culprit) {
    if (!member.cause.empty()) return Kind::failed;
    if (member.succeeded()) return Kind::succeeded;
    if (member.is_alive() && has_culprit && is_waiting(member)) return Kind::waiting_for;
    if (member.is_alive()) return member.job.moment == Moment::stalled ? Kind::stalled : Kind::running;
    if (has_culprit) return Kind::stopped_by;
    if (!member.nccl_status.empty()) return Kind::nccl_failed;
    return member.ending == record::Ending::exited ? Kind::exited : Kind::stopped;
}

// Where nothing else explains a rank's end, its place in its busiest communicator may.
std::string position_of(const Member& member) {
    const auto& all = member.job.communicators;
    const auto busiest = std::ranges::max_element(all, {}, &Communicator::enqueued);
    if (busiest == all.end() || busiest->enqueued == 0) return "";
    return sentence("job.position", {{"enqueued", describe_with_place(*busiest, busiest->enqueued)},
                                     {"completed", describe_with_place(*busiest, busiest->completed)}});
}

std::string name_culprits(const Members& job, const JobFinding* hang) {
    if (hang != nullptr && !hang->culprits.empty()) return name_of(hang->culprits);
    if (hang != nullptr) return hang->absent.empty() ? "" : name_of(hang->absent);
    Members failed;
    std::ranges::copy_if(job, std::back_inserter(failed), &Member::is_fatal);
    if (failed.empty())
        std::ranges::copy_if(job, std::back_inserter(failed),
                             [](const Member* one) { return one->cause == hang_cause; });
    return failed.empty() ? "" : name_of(failed);
}

constexpr std::size_t most_jobs = 16;
constexpr std::size_t most_groups = 32;

// No rank is behind but those whose own kernel does not end.
bool is_held_up_by_kernel(const JobView& job, const JobFinding& hang) {
    const auto has_hung_kernel = [](const Member* one) { return one->cause == hang_cause; };
    if (hang.is_divergence || !hang.absent.empty()) return false;
    return hang.culprits.empty() ? std::ranges::any_of(job.members, has_hung_kernel)
                                 : std::ranges::all_of(hang.culprits, has_hung_kernel);
}

// Whatever the other ranks' counts say, a rank that failed is why they wait.
std::optional<JobFinding> joint_finding(const JobView& job) {
    std::optional<JobFinding> joint = analyze_job(job.members);
    if (!joint) return joint;
    const bool is_hang = joint->finding.cause != "duplicate-gpu";
    const bool is_known = std::ranges::find(job.members, joint->finding.cause, &Member::cause) != job.members.end();
    if (is_hang ? job.has_fatal_failure || is_held_up_by_kernel(job, *joint) : is_known) return std::nullopt;
    return joint;
}

Table table_of(const std::string& title, const std::vector<RankGroup>& groups) {
    Table table{title};
    for (const RankGroup& group : groups | std::views::take(most_groups))
        table.rows.push_back({group.who + ": " + group.outcome});
    if (groups.size() > most_groups) table.rows.push_back({"more groups are in report.json"});
    return table;
}

}  // namespace

std::vector<RankGroup> group_ranks(const Members& job, const JobFinding* hang) {
    std::set<const Member*> blamed;
    if (hang != nullptr) blamed.insert(hang->culprits.begin(), hang->culprits.end());
    const std::string culprits = name_culprits(job, hang);

    std::map<std::pair<Kind, std::string>, Members> alike;
    int size = 0;
    for (const Member* member : one_for_each_rank(job, blamed)) {
        size = std::max(size, member->job.world_size);
        Kind kind = kind_of(*member, !culprits.empty());
        std::string cause = member->cause;
        if (hang != nullptr && blamed.contains(member) && cause.empty()) {
            cause = hang->finding.cause;
            kind = cause == "collective-timeout" ? Kind::behind : Kind::failed;
            if (hang->is_divergence) kind = Kind::diverged;
        }
        std::string outcome = sentence(key_of(kind), {{"culprits", culprits},
                                                      {"cause", cause},
                                                      {"code", std::to_string(member->ending_code)},
                                                      {"status", member->nccl_status}});
        if (kind == Kind::behind || kind == Kind::stalled || kind == Kind::stopped) outcome += position_of(*member);
        alike[{kind, outcome}].push_back(member);
    }

    std::vector<RankGroup> groups;
    groups.reserve(alike.size() + 1);
    for (const auto& [key, members] : alike)
        groups.push_back({key.first, members.size(), key.second, rank_list(ranks_of(members)), name_of(members)});
    if (const std::vector<int> missing = ranks_missing(ranks_of(job), size); !missing.empty())
        groups.push_back(
            {Kind::missing, missing.size(), sentence(key_of(Kind::missing)), rank_list(missing), name_of(missing)});
    std::ranges::stable_sort(groups, {}, &RankGroup::kind);
    return groups;
}

Jobs jobs_in(const Tally& tally) {
    Jobs jobs;
    for (const Tally::Source& source : tally.sources()) {
        JobView& job = jobs[JobKey::of(source)];
        job.members.push_back(&source.member);
        job.has_fatal_failure = job.has_fatal_failure || source.member.is_fatal;
    }
    for (auto& [key, job] : jobs) job.joint = joint_finding(job);
    return jobs;
}

int last_attempt_of(const JobKey& key, const Jobs& jobs) {
    return std::prev(jobs.upper_bound({key.run, key.id, INT_MAX}))->first.attempt;
}

void add_rank_groups(Report& report, const Jobs& jobs) {
    std::set<std::string> hosts;
    for (const auto& [key, job] : jobs) {
        for (const Member* one : job.members) hosts.insert(one->host);
        const auto is_one_of_many = [&](const Member* one) {
            return one->job.world_size > 1 || (job.members.size() > 1 && (one->rank || !one->job.id.empty()));
        };
        if (std::ranges::none_of(job.members, is_one_of_many) || report.jobs.size() == most_jobs) continue;
        const std::vector<RankGroup> groups = group_ranks(job.members, job.joint ? &*job.joint : nullptr);
        report.jobs.push_back({key.id, job.members.front()->job.scheduler, job.members.size(), groups});
        std::string name = key.id.empty() ? "run " + std::to_string(key.run + 1) : "job " + key.id;
        if (last_attempt_of(key, jobs) > 0) name += ", attempt " + std::to_string(key.attempt);
        std::string title = ranks_of(job.members).empty() ? "Processes" : "Ranks";
        if (jobs.size() > 1) title.append(" of ").append(name);
        report.tables.push_back(table_of(title, groups));
    }
    hosts.erase("");
    if (hosts.size() > 1) report.hosts.assign(hosts.begin(), hosts.end());
}

}  // namespace cudiag

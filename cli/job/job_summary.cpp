#include "cli/job/job_summary.hpp"

#include <set>

#include "analyzers/draft.hpp"
#include "analyzers/job/nodes.hpp"
#include "analyzers/text.hpp"
#include "cli/job/site_advice.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_jobs = 16;
constexpr std::size_t most_groups = 32;

// Whatever the other ranks' counts say, a rank that failed is why they wait.
std::optional<JobFinding> joint_finding(const JobView& job) {
    std::optional<JobFinding> joint = analyze_job(job.members);
    if (!joint) return joint;
    const bool is_hang = joint->finding.cause == "collective-timeout";
    const bool is_known = std::ranges::find(job.members, joint->finding.cause, &Member::cause) != job.members.end();
    if (is_hang ? job.has_fatal_failure : is_known) return std::nullopt;
    return joint;
}

Json summary_of(const JobView& job, const std::vector<RankGroup>& groups) {
    const Job& first = job.members.front()->job;
    Json json = Json::object();
    put(json, "id", first.id);
    put(json, "scheduler", first.scheduler);
    json["process_count"] = job.members.size();
    for (const RankGroup& group : groups) {
        Json entry{{"kind", group.kind}, {"count", group.count}, {"outcome", group.outcome}};
        put(entry, "ranks", rank_list(group.ranks));
        json["groups"].push_back(entry);
    }
    return json;
}

Json table_of(const std::string& title, const std::vector<RankGroup>& groups) {
    Json rows = Json::array();
    for (const RankGroup& group : std::span(groups).first(std::min(groups.size(), most_groups)))
        rows.push_back(Json::array({group.who + ": " + group.outcome}));
    if (groups.size() > most_groups) rows.push_back(Json::array({"more groups are in report.json"}));
    return {{"title", title}, {"rows", rows}};
}

}  // namespace

Jobs jobs_in(const Tally& tally) {
    Jobs jobs;
    for (const Tally::Source& source : tally.sources()) {
        JobView& job = jobs[{source.run, source.member.job.id}];
        job.members.push_back(&source.member);
        job.has_fatal_failure = job.has_fatal_failure || source.member.is_fatal;
    }
    for (auto& [key, job] : jobs) job.joint = joint_finding(job);
    return jobs;
}

void add_rank_groups(Json& report, const Jobs& jobs) {
    std::set<std::string> hosts;
    for (const auto& [key, job] : jobs) {
        for (const Member* one : job.members) hosts.insert(one->host);
        const auto is_one_of_many = [&](const Member* one) {
            return one->job.world_size > 1 || (job.members.size() > 1 && (one->rank || !one->job.id.empty()));
        };
        if (std::ranges::none_of(job.members, is_one_of_many) || member(report, "jobs").size() == most_jobs) continue;
        const std::vector<RankGroup> groups = group_ranks(job.members, job.joint ? &*job.joint : nullptr);
        report["jobs"].push_back(summary_of(job, groups));
        const std::string name = key.second.empty() ? "run " + std::to_string(key.first + 1) : "job " + key.second;
        std::string title = ranks_of(job.members).empty() ? "Processes" : "Ranks";
        if (jobs.size() > 1) title.append(" of ").append(name);
        report["tables"].push_back(table_of(title, groups));
    }
    hosts.erase("");
    if (hosts.size() > 1) report["hosts"] = hosts;
}

void add_node_comparisons(Json& report, const Tally& tally) {
    Members members;
    for (const Tally::Source& source : tally.sources()) members.push_back(&source.member);
    std::set<std::string> compared;
    Json nodes = Json::array();
    for (Json& finding : report["findings"]) {
        NodeQuestion question{.cause = text_of(finding, "cause"), .features = site_advice().features};
        // Neither a job that asked for no GPU nor a contained error is a reason to avoid the node.
        const Json& facts = member(finding, "facts");
        if (member(facts, "job_has_gpu") == false || member(facts, "needs_reset") == false) continue;
        if (!compared.insert(question.cause).second) continue;
        for (const Json& target : member(facts, "binary_archs")) question.binary_archs.push_back(text_of(target));
        const auto comparison = compare_nodes(members, question);
        if (!comparison) continue;
        Json entry{{"cause", question.cause},
                   {"failed", {{"hosts", comparison->failed}}},
                   {"ran", {{"hosts", comparison->ran}}}};
        put(entry, "summary", comparison->sentence);
        put(entry, "directives", comparison->directives);
        nodes.push_back(entry);
        if (!comparison->sentence.empty()) finding["evidence"].push_back(comparison->sentence);
        if (comparison->directives.empty()) continue;
        Draft words("unknown", Confidence::possible);
        finding["fixes"].push_back(words.set("lines", join(comparison->directives, "\n")).sentence("nodes.fix"));
    }
    put(report, "nodes", nodes);
}

}  // namespace cudiag

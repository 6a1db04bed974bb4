#include "analyzers/job/merge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/job/action.hpp"
#include "analyzers/job/attempts.hpp"
#include "analyzers/job/nodes.hpp"
#include "analyzers/job/outcomes.hpp"
#include "support/text/spelling.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_merged_processes = 64;

using Problem = Tally::Problem;
using Source = Tally::Source;

Members members_with(const Problem& problem) {
    Members members;
    for (const Source* source : problem.sources) members.push_back(&source->member);
    return members;
}

// Whether what its job shows as a whole says all that this finding does.
bool is_explained(const Problem& problem, const Jobs& jobs) {
    const std::string& cause = problem.finding.cause;
    return !problem.sources.empty() && std::ranges::all_of(problem.sources, [&](const Source* source) {
        const JobView& job = jobs.at(JobKey::of(*source));
        if (job.joint && job.joint->finding.cause == "duplicate-gpu" && cause == "unknown")
            return !source->member.nccl_status.empty();
        if (!is_consequence(problem.finding) || source->member.is_fatal) return false;
        return job.has_fatal_failure ||
               (job.joint && (cause == "collective-timeout" || job.joint->finding.cause == "rank-failed"));
    });
}

// A fault in a kernel of NCCL's is often a peer's memory going away.
auto precedence(const Problem& problem) {
    const Member* first = problem.sources.empty() ? nullptr : &problem.sources.front()->member;
    return std::tuple(is_consequence(problem.finding), first == nullptr || !first->is_fatal, problem.order,
                      problem.finding.origin.kernel.starts_with("nccl"), first != nullptr ? logical_time(*first) : 0,
                      problem.finding.confidence, first != nullptr ? first->rank : std::nullopt);
}

void add_hosts(Finding& finding, const Problem& problem) {
    constexpr std::size_t most_named = 8;
    std::vector<std::pair<std::size_t, std::string>> counts;
    std::set<std::size_t> all_runs;
    for (const auto& [host, runs] : problem.runs_by_host) {
        if (!host.empty()) counts.emplace_back(runs.size(), host);
        all_runs.insert(runs.begin(), runs.end());
    }
    if (counts.size() < 2) return;
    std::ranges::stable_sort(counts, std::ranges::greater(), [](const auto& one) { return one.first; });
    std::vector<std::string> hosts, counted_hosts;
    for (const auto& [count, host] : counts) {
        hosts.push_back(host);
        counted_hosts.push_back(fmt::format("{} on {}", count, host));
    }
    finding.facts["hosts"] = hosts;
    if (all_runs.size() > 1)
        finding.evidence.push_back(sentence("job.by_host", {{"hosts", some_of(counted_hosts, most_named)}}));
}

Finding finding_of(const Problem& problem, const Jobs& jobs) {
    Finding finding = problem.finding;
    add_hosts(finding, problem);
    if (!problem.sources.empty()) place_among_attempts(finding, JobKey::of(*problem.sources.front()), jobs);
    finding.process_count = problem.count;
    if (problem.sources.size() > 1) finding.ranks = rank_list(ranks_of(members_with(problem)));
    return finding;
}

// The other ranks' errors stay in the report, where a search for them finds the cause.
void add_as_consequence(Finding& finding, const Problem& problem) {
    if (problem.finding.consequences.empty()) return;
    finding.consequences.push_back(problem.finding.consequences.front());
    finding.consequences.back().remark = sentence("job.also_failed", {{"ranks", name_of(members_with(problem))}});
}

std::vector<Finding> findings_of(const Tally& tally, const Jobs& jobs, Members& named) {
    std::vector<const Problem*> shown;
    std::vector<const Problem*> explained;
    for (const Problem& problem : tally.problems())
        (is_explained(problem, jobs) ? explained : shown).push_back(&problem);
    std::ranges::stable_sort(shown, {}, [](const Problem* problem) { return precedence(*problem); });

    std::vector<Finding> findings;
    for (const auto& [key, job] : jobs) {
        if (!job.joint) continue;
        findings.push_back(job.joint->finding);
        place_among_attempts(findings.back(), key, jobs);
        named.push_back(job.joint->origin);
    }
    for (const Problem* problem : shown) {
        findings.push_back(finding_of(*problem, jobs));
        if (!problem->sources.empty()) named.push_back(&problem->sources.front()->member);
    }
    if (jobs.size() > 1 || findings.empty()) return findings;
    for (const Problem* problem : explained) add_as_consequence(findings[0], *problem);
    return findings;
}

// Those that a finding names, then one of each host, then the lowest ranks.
std::vector<const Source*> sources_to_show(const Tally& tally, const Members& named) {
    std::vector<const Source*> sources;
    for (const Source& source : tally.sources()) sources.push_back(&source);
    std::ranges::stable_sort(sources, {},
                             [](const Source* source) { return std::pair(source->run, source->member.rank); });
    std::set<std::string> hosts;
    std::map<const Source*, std::size_t> place;
    for (const Source* source : sources) {
        const bool is_new_host = sources.size() > most_merged_processes && hosts.size() < most_merged_processes / 2 &&
                                 hosts.insert(source->member.host).second;
        const auto position = static_cast<std::size_t>(std::ranges::find(named, &source->member) - named.begin());
        place[source] = position < named.size() || is_new_host ? position : position + 1;
    }
    std::ranges::stable_sort(sources, {}, [&](const Source* source) { return place[source]; });
    sources.resize(std::min(sources.size(), most_merged_processes));
    return sources;
}

bool is_on(const std::string& model, const Origin& origin, const Report& report) {
    if (model.empty() || !origin.gpu.empty()) return contains(origin.gpu, model);
    const auto is_model = [&](const ListedGpu& gpu) { return contains(gpu.name, model) || contains(gpu.arch, model); };
    return std::ranges::any_of(report.processes, [&](const ListedProcess& process) {
        return process.host == origin.host && std::ranges::any_of(process.gpus, is_model);
    });
}

void add_once(std::vector<std::string>& texts, const std::string& text) {
    if (std::ranges::find(texts, text) == texts.end()) texts.push_back(text);
}

std::vector<std::string> problems_with(const SiteAdvice& site) {
    std::vector<std::string> problems, ids;
    if (!site.problem.empty()) problems.push_back(site.problem);
    for (const SiteAdvice::Rule& rule : site.rules) {
        if (rule.cause == "*" || catalogue().causes.contains(rule.cause)) continue;
        if (ids.empty()) std::ranges::copy(catalogue().causes | std::views::keys, std::back_inserter(ids));
        const std::string nearest = nearest_word(rule.cause, ids);
        problems.push_back(
            sentence(nearest.empty() ? "job.unknown_cause" : "job.misspelt_cause",
                     {{"line", std::to_string(rule.line)}, {"cause", rule.cause}, {"nearest", nearest}}));
    }
    return problems;
}

}  // namespace

void attribute(std::vector<Finding> findings, Report command, std::vector<Report>& reports) {
    const std::optional<int> rank = findings.front().origin.rank;
    auto owner = std::ranges::find_if(reports, [&](const Report& report) {
        return reports.size() == 1 || (rank && report.processes.at(0).rank == rank);
    });
    if (owner == reports.end()) {
        ListedProcess& stand_in = command.processes.at(0);
        if (!reports.empty()) stand_in.job.id = reports[0].processes.at(0).job.id;
        if (rank && stand_in.job.world_size < 2) stand_in.rank = rank;
        owner = reports.insert(owner, std::move(command));
    }
    for (Finding& finding : findings) name_process(finding.origin, owner->processes.at(0));
    owner->findings = std::move(findings);
}

Report merge_reports(const Tally& tally, const std::function<Report(std::size_t)>& reload, const SiteAdvice& site) {
    const Jobs jobs = jobs_in(tally);
    Members named;
    Report merged{.findings = findings_of(tally, jobs, named), .notes = tally.notes()};
    order_by_attempt(merged);
    add_node_comparisons(merged, tally, site);
    add_rank_groups(merged, jobs);
    std::optional<std::size_t> loaded;
    Report report;
    for (const Source* source : sources_to_show(tally, named)) {
        if (std::exchange(loaded, source->report) != source->report) report = reload(source->report);
        if (source->process < report.processes.size())
            merged.processes.push_back(std::move(report.processes[source->process]));
    }
    add_site_advice(merged, site);
    decide_action(merged);
    return merged;
}

Report merge_reports(const std::vector<Report>& reports, const SiteAdvice& site) {
    Tally tally;
    for (std::size_t number = 0; number < reports.size(); ++number) tally.add(reports[number], number);
    return merge_reports(tally, [&](std::size_t number) { return reports[number]; }, site);
}

void add_site_advice(Report& report, const SiteAdvice& site) {
    if (report.findings.empty() && !report.binaries) return;  // `doctor` always says what is wrong with the file
    for (const std::string& problem : problems_with(site)) add_once(report.notes, problem);
    for (Finding& finding : report.findings) {
        for (const SiteAdvice::Rule& rule : site.rules) {
            if ((rule.cause == "*" || rule.cause == finding.cause) && is_on(rule.gpu, finding.origin, report))
                add_once(finding.advice, rule.text);
        }
    }
}

}  // namespace cudiag

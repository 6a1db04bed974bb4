#include "analyzers/job/nodes.hpp"

#include <algorithm>
#include <set>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "names/archs.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Names = std::set<std::string>;

constexpr std::size_t most_hosts_named = 4;

struct Node {
    Names gpus, drivers;
    std::set<int> archs;
    bool has_failed = false, has_run = false;
};

struct Side {
    std::vector<std::string> hosts;
    Names gpus, drivers;
    std::set<int> archs;
    bool knows_gpus = true, knows_drivers = true;

    void add(const std::string& host, const Node& node) {
        hosts.push_back(host);
        gpus.insert(node.gpus.begin(), node.gpus.end());
        drivers.insert(node.drivers.begin(), node.drivers.end());
        archs.insert(node.archs.begin(), node.archs.end());
        knows_gpus = knows_gpus && !node.gpus.empty();
        knows_drivers = knows_drivers && !node.drivers.empty();
    }
};

std::string model_of(std::string name) {
    for (const std::string_view brand : {"NVIDIA ", "Tesla "}) {
        if (name.starts_with(brand)) name.erase(0, brand.size());
    }
    return name;
}

// A rank that was stopped before it reached the kernel has not shown that its node can run it.
bool has_run(const Member& member, const NodeQuestion& question) {
    const auto lacks_code = [&](const UsedGpu& gpu) {
        return !any_runs_on(question.binary_archs, arch_number(gpu.arch));
    };
    if (!question.binary_archs.empty() && std::ranges::any_of(member.job.gpus, lacks_code)) return false;
    return member.cause.empty() && (member.job.launch_count > 0 || (member.succeeded() && !member.job.gpus.empty()));
}

std::map<std::string, Node> nodes_of(const Members& members, const NodeQuestion& question) {
    std::map<std::string, Node> nodes;
    for (const Member* member : members) {
        if (member->host.empty()) continue;
        Node& node = nodes[member->host];
        node.has_failed = node.has_failed || member->cause == question.cause;
        node.has_run = node.has_run || has_run(*member, question);
        if (!member->driver.empty()) node.drivers.insert(member->driver);
        for (const UsedGpu& gpu : member->job.gpus) {
            node.gpus.insert(model_of(gpu.name));
            node.archs.insert(arch_number(gpu.arch));
        }
    }
    return nodes;
}

bool are_apart(const Names& one, const Names& other) {
    return std::ranges::none_of(one, [&](const std::string& name) { return other.contains(name); });
}

std::string any_one_of(const Names& names) { return join(std::vector(names.begin(), names.end()), " or "); }

std::string limit_of_binary(const std::vector<std::string>& targets, const std::set<int>& failed) {
    if (targets.empty() || failed.empty()) return "";
    const auto [oldest, newest] = std::ranges::minmax(targets, {}, arch_number);
    const auto sm = [](const std::string& target) { return "sm_" + std::to_string(arch_number(target)); };
    if (*failed.begin() > arch_number(newest)) return sentence("nodes.stops_at", {{"arch", sm(newest)}});
    if (*failed.rbegin() < arch_number(oldest)) return sentence("nodes.starts_at", {{"arch", sm(oldest)}});
    return "";
}

// These go into a script as they are.
bool is_plain(const std::string& name) {
    static const Pattern plain(R"([\w.-]+)");
    return plain.is_all_of(name);
}

// Schedulers mostly know a node without its domain.
std::vector<std::string> scheduler_names(const std::vector<std::string>& hosts, const Names& exact) {
    std::vector<std::string> names;
    for (const std::string& host : hosts) {
        const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
        if (is_plain(host)) names.push_back(exact.contains(host) || is_address ? host : host.substr(0, host.find('.')));
    }
    return names;
}

std::string constraint_for(const Side& ran, const Side& failed, const NodeQuestion& question) {
    std::vector<std::string> features;
    for (const auto& [part, feature] : question.features) {
        const auto has_it = [&name = part](const std::string& gpu) { return contains(gpu, name); };
        if (is_plain(feature) && std::ranges::any_of(ran.gpus, has_it) && std::ranges::none_of(failed.gpus, has_it))
            features.push_back(feature);
    }
    return features.empty() ? "" : "#SBATCH --constraint=" + shell_quoted(join(features, "|"));
}

// PBS cannot leave a node out, so its line asks for nodes that worked, as many as the job had if there are enough.
std::string selection_of(std::vector<std::string> hosts, const Members& members, const NodeQuestion& question) {
    const Member& failed = **std::ranges::find(members, question.cause, &Member::cause);
    std::map<std::string, Names> gpus;
    for (const Member* member : members) {
        if (member->job.id != failed.job.id) continue;
        Names& used = gpus[member->host];
        for (const UsedGpu& gpu : member->job.gpus) used.insert(gpu.uuid);
    }
    hosts.resize(std::min(hosts.size(), gpus.size()));
    const std::size_t count = std::max<std::size_t>(gpus[failed.host].size(), 1);
    for (std::string& host : hosts) host.insert(0, "1:ngpus=" + std::to_string(count) + ":host=");
    return hosts.empty() ? "" : "#PBS -l select=" + join(hosts, "+");
}

std::vector<std::string> directives_for(const Side& failed, const Side& ran, const Members& members,
                                        const NodeQuestion& question) {
    Names schedulers;
    Names exact;
    for (const Member* member : members) {
        if (!member->job.scheduler.empty()) schedulers.insert(member->job.scheduler);
        if (member->job.scheduler == "slurm") exact.insert(member->host);
    }
    std::vector<std::string> lines;
    if (schedulers.contains("slurm") || (schedulers.empty() && !ran.hosts.empty())) {
        const std::vector<std::string> names = scheduler_names(failed.hosts, exact);
        if (!names.empty()) lines.push_back("#SBATCH --exclude=" + join(names, ","));
        lines.push_back(constraint_for(ran, failed, question));
    }
    if (schedulers.contains("pbs") || schedulers.empty())
        lines.push_back(selection_of(scheduler_names(ran.hosts, exact), members, question));
    std::erase(lines, "");
    return lines;
}

}  // namespace

std::optional<NodeComparison> compare_nodes(const Members& members, const NodeQuestion& question) {
    const Cause& cause = cause_or_unknown(question.cause);
    const bool is_broken = cause.node == Cause::Node::broken;
    Side failed;
    Side ran;
    bool is_mixed = false;  // a node where some failed and some ran
    for (const auto& [host, node] : nodes_of(members, question)) {
        if (node.has_failed || node.has_run) (node.has_failed ? failed : ran).add(host, node);
        is_mixed = is_mixed || (node.has_failed && node.has_run);
    }
    if (failed.hosts.empty() || cause.node == Cause::Node::unrelated || (ran.hosts.empty() && !is_broken))
        return std::nullopt;
    const bool by_gpu = !is_mixed && failed.knows_gpus && ran.knows_gpus && are_apart(failed.gpus, ran.gpus);
    const bool by_driver =
        !is_mixed && failed.knows_drivers && ran.knows_drivers && are_apart(failed.drivers, ran.drivers);
    if (!by_gpu && !by_driver && cause.node == Cause::Node::undecided) return std::nullopt;

    NodeComparison comparison{
        question.cause, {failed.hosts}, {ran.hosts}, "", directives_for(failed, ran, members, question)};
    if (ran.hosts.empty()) return comparison.directives.empty() ? std::nullopt : std::optional(comparison);
    std::string& summary = comparison.summary;
    if (by_driver && (cause.turns_on_driver || !by_gpu)) {
        summary =
            sentence("nodes.by_driver", {{"failed", any_one_of(failed.drivers)}, {"ran", any_one_of(ran.drivers)}});
    } else if (by_gpu && !is_broken) {
        summary = sentence("nodes.by_gpu", {{"failed", any_one_of(failed.gpus)}, {"ran", any_one_of(ran.gpus)}});
    } else {
        summary = sentence("nodes.by_name", {{"failed", some_of(failed.hosts, most_hosts_named)},
                                             {"ran", some_of(ran.hosts, most_hosts_named)}});
    }
    summary += limit_of_binary(question.binary_archs, failed.archs);
    return comparison;
}

void add_node_comparisons(Report& report, const Tally& tally, const SiteAdvice& site) {
    Members members;
    for (const Tally::Source& source : tally.sources()) members.push_back(&source.member);
    std::set<std::string> compared;
    for (Finding& finding : report.findings) {
        // Neither a job that asked for no GPU nor a contained error is a reason to avoid the node.
        if (finding.fact<bool>("job_has_gpu") == false || finding.fact<bool>("needs_reset") == false) continue;
        if (!compared.insert(finding.cause).second) continue;
        const auto archs = finding.fact<std::vector<std::string>>("binary_archs").value_or(std::vector<std::string>());
        const auto comparison = compare_nodes(members, {finding.cause, archs, site.features});
        if (!comparison) continue;
        report.nodes.push_back(*comparison);
        if (!comparison->summary.empty()) finding.evidence.push_back(comparison->summary);
        if (!comparison->directives.empty())
            finding.fixes.push_back(sentence("nodes.fix", {{"lines", join(comparison->directives, "\n")}}));
    }
}

}  // namespace cudiag

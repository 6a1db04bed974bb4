#include "analyzers/job/run_differences.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cudiag/record_job.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Texts = std::set<std::string>;
using Traits = std::map<std::string, Texts>;

constexpr std::size_t most_values_shown = 6;
constexpr std::string_view variable_mark = "$";

std::string library_name(const std::string& path) {
    const std::string_view name = file_name(path);
    return std::string(name.substr(0, name.find(".so")));
}

void add_traits(Traits& traits, const ListedProcess& process) {
    const auto add = [&](const std::string& name, const std::string& value) {
        if (!value.empty()) traits[name].insert(value);
    };
    add("node", process.host);
    add("driver", process.driver);
    add("driver's CUDA", process.driver_cuda);
    add("Python", process.python);
    add("PyTorch", process.pytorch);
    add("program", process.executable);
    add("command", process.command);
    if (process.job.world_size > 0) add("ranks", std::to_string(process.job.world_size));
    if (!process.gpus.empty()) add("visible GPUs", std::to_string(process.gpus.size()));
    for (const UsedGpu& gpu : gpus_of(process)) add("GPU", gpu.name + " (" + gpu.arch + ")");
    for (const auto& [name, version] : process.packages) add(name, version);
    for (const auto& [path, version] : process.libraries)
        add(library_name(path), version.empty() ? path : fmt::format("{} in {}", version, path));
    for (const auto& [name, value] : process.variables) {
        // These name the job, so they differ between any two runs.
        if (std::ranges::count(record::job_variables, name) != 0) continue;
        add(std::string(variable_mark) + name, value.empty() ? "(empty)" : value);
    }
}

// A variable that is not there is unset. Of anything else that is not there, nothing is known.
Texts values_of(const std::string& name, const std::vector<const Traits*>& runs) {
    Texts values;
    for (const Traits* run : runs) {
        if (const auto found = run->find(name); found != run->end()) {
            values.insert(found->second.begin(), found->second.end());
        } else if (name.starts_with(variable_mark)) {
            values.insert("(unset)");
        }
    }
    return values;
}

std::string listed(const Texts& values) {
    return some_of(std::vector(values.begin(), values.end()), most_values_shown);
}

Rows differences(const std::vector<const Traits*>& failed, const std::vector<const Traits*>& healthy) {
    Texts names;
    for (const auto* side : {&failed, &healthy}) {
        for (const Traits* run : *side) {
            for (const auto& [name, values] : *run) names.insert(name);
        }
    }
    Rows rows;
    Rows variables;
    for (const std::string& name : names) {
        const Texts bad = values_of(name, failed);
        const Texts good = values_of(name, healthy);
        // A value that both sides have cannot be what divides them.
        if (bad.empty() || good.empty() ||
            std::ranges::any_of(bad, [&](const auto& one) { return good.contains(one); }))
            continue;
        const bool is_variable = name.starts_with(variable_mark);
        (is_variable ? variables : rows).push_back({is_variable ? name.substr(1) : name, listed(bad), listed(good)});
    }
    rows.insert(rows.end(), variables.begin(), variables.end());
    return rows;
}

}  // namespace

void RunDifferences::add(const Report& report, std::size_t run) {
    Run& added = runs_.at(run);
    const std::vector<Finding>& findings = report.findings;
    for (const Finding& finding : findings) {
        if (!is_consequence(finding)) added.causes.insert(finding.cause);
    }
    for (const ListedProcess& process : report.processes) {
        added.has_processes = true;
        added.ended_badly = added.ended_badly || process.exit_status != 0;
        add_traits(added.all, process);
        if (!std::ranges::all_of(findings, is_consequence)) add_traits(added.failed, process);
    }
    if (!findings.empty() && added.causes.empty()) added.has_lost_peer = true;
}

Texts RunDifferences::causes_of(std::size_t at, const Jobs& jobs) const {
    const Run& run = runs_[at];
    Texts causes = run.causes;
    for (const auto& [key, job] : jobs) {
        if (key.run == at && job.joint) causes.insert(job.joint->finding.cause);
    }
    if (causes.empty() && run.has_lost_peer) causes.insert("collective-timeout");
    return causes;
}

void RunDifferences::describe(Report& merged, const Jobs& jobs) const {
    std::vector<const Traits*> failed;
    std::vector<const Traits*> healthy;
    Rows outcomes;
    for (std::size_t at = 0; at < runs_.size(); ++at) {
        const Run& run = runs_[at];
        const Texts causes = causes_of(at, jobs);
        std::string outcome = causes.empty() ? "did not fail" : "failed with " + listed(causes);
        if (causes.empty() && run.ended_badly) outcome = "had no CUDA failure, but did not run to the end";
        if (run.has_processes)
            (causes.empty() ? healthy : failed).push_back(run.failed.empty() ? &run.all : &run.failed);
        outcomes.push_back({names_[at], run.has_processes ? outcome : "holds no report"});
    }
    merged.tables.push_back({.title = "Runs", .rows = outcomes});
    if (failed.empty()) return;
    const Rows rows = healthy.empty() ? Rows() : differences(failed, healthy);
    if (!rows.empty()) {
        merged.tables.push_back({"What differs", {"", "failed", "did not fail"}, rows});
    } else if (healthy.empty()) {
        merged.notes.emplace_back("no healthy run is among these; `cudiag run --keep` stores one to compare with");
    } else {
        merged.notes.emplace_back("nothing that cudiag records divides the runs that failed from the others");
    }
}

}  // namespace cudiag

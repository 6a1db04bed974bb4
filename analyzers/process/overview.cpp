#include "analyzers/process/overview.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analyzers/common/draft.hpp"
#include "analyzers/culprit/fusion.hpp"
#include "analyzers/job/action.hpp"
#include "analyzers/kernel/hang.hpp"
#include "names/archs.hpp"
#include "names/symbols.hpp"
#include "names/versions.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool is_origin(const Origin& origin, const Kernel& kernel, const Site& site) {
    return !origin.kernel.empty() && origin.kernel == kernel.name && place_of(origin.site) == place_of(site);
}

bool is_origin(const Origin& origin, const Launch& launch) {
    const auto is_in_graph = [&](const GraphKernel& node) { return is_origin(origin, node.kernel, node.site); };
    return launch.graph ? std::ranges::any_of(launch.graph->kernels, is_in_graph)
                        : is_origin(origin, launch.kernel, launch.site);
}

bool is_suspect(const Finding& finding, const Launch& launch) {
    return is_origin(finding.origin, launch) || std::ranges::any_of(finding.suspects, [&](const Suspect& suspect) {
               const auto place = [](const std::optional<Frame>& frame) { return frame ? place_of(*frame) : ""; };
               return launch.graph ||
                      (suspect.kernel == launch.kernel.name && place(suspect.place) == place(launch.site.user));
           });
}

Blame blame_of(const Launch& launch, const std::vector<Finding>& findings) {
    if (launch.finished) return Blame::none;
    const auto proves_it = [&](const Finding& finding) {
        return finding.origin.exact && is_origin(finding.origin, launch);
    };
    if (std::ranges::any_of(findings, proves_it)) return Blame::culprit;
    const auto suspects_it = [&](const Finding& finding) { return is_suspect(finding, launch); };
    return std::ranges::any_of(findings, suspects_it) ? Blame::suspect : Blame::none;
}

// The same kernel at the same place may be queued again behind the launch that failed. Only that one's labels were bad.
const Launch* first_culprit(const Fault& fault, const std::vector<Finding>& findings) {
    const Launch* first = nullptr;
    for (const Launch& launch : fault.suspects) {
        if (blame_of(launch, findings) != Blame::culprit) continue;
        if (launch.scan && launch.scan->bad_count > 0) return &launch;
        if (first == nullptr) first = &launch;
    }
    return first;
}

ListedLaunch listed(const Launch& launch) {
    ListedLaunch entry{.kernel = launch.graph ? "a CUDA graph" : launch.kernel.name,
                       .device = launch.device,
                       .place = launch.site.user,
                       .operation = launch.site.operation,
                       .module = launch.site.layer.path};
    if (launch.shape.grid[0] == 0) return entry;
    entry.grid.assign(launch.shape.grid.begin(), launch.shape.grid.end());
    entry.block.assign(launch.shape.block.begin(), launch.shape.block.end());
    return entry;
}

// The recent launches, oldest first, and the culprit even if it is older than they are or never ran.
std::vector<ListedLaunch> list_launches(const Evidence& evidence, const std::vector<Finding>& findings) {
    std::vector<const Launch*> recent;
    const Launch* culprit = evidence.fault ? first_culprit(*evidence.fault, findings) : nullptr;
    if (culprit != nullptr &&
        (evidence.recent_launches.empty() || culprit->number < evidence.recent_launches[0].number))
        recent.push_back(culprit);
    for (const Launch& launch : evidence.recent_launches) recent.push_back(&launch);
    const auto is_culprit = [&](const Launch& launch) { return blame_of(launch, findings) == Blame::culprit; };
    const bool is_only_one = culprit != nullptr && culprit->repeats == 1 &&
                             ((culprit->scan && culprit->scan->bad_count > 0) ||
                              std::ranges::count_if(evidence.fault->suspects, is_culprit) == 1);

    std::vector<ListedLaunch> launches;
    for (const Launch* launch : recent) {
        ListedLaunch& entry = launches.emplace_back(listed(*launch));
        if (evidence.fault && (!is_only_one || launch->number == culprit->number))
            entry.blame = blame_of(*launch, findings);
        if (evidence.hang && std::ranges::count(evidence.hang->suspects, launch->number, &Launch::number) != 0)
            entry.blame = blame_of(*launch, findings);
        entry.number = launch->number;
        entry.thread = launch->thread;
        entry.stream = fmt::format("{:#x}", launch->stream);
        entry.finished = launch->finished;
    }
    for (const FailedCall& call : evidence.failures) {
        const auto names_it = [&](const Finding& finding) { return is_origin(finding.origin, call.kernel, call.site); };
        if (!call.is_launch || std::ranges::none_of(findings, names_it)) continue;
        launches.push_back(
            listed({.kernel = call.kernel, .site = call.site, .shape = call.shape, .device = call.device}));
        launches.back().blame = Blame::culprit;
        launches.back().was_refused = true;
    }
    return launches;
}

// What `run` read on stderr stands in for the companion's word, but it may be any process's.
std::vector<std::string> exceptions_of(const Evidence& evidence, const std::vector<Finding>& findings) {
    const std::optional<Output>& output = evidence.output;
    if (!evidence.process.exceptions.empty() || findings.empty() || !output || !output->final_error_is_exception)
        return evidence.process.exceptions;
    return {std::string(trim(output->final_error))};
}

ListedProcess list_process(const Evidence& evidence, const std::vector<Finding>& findings) {
    const Process& process = evidence.process;
    const Machine& machine = evidence.machine;
    ListedProcess listed{.pid = process.pid,
                         .mode = process.mode,
                         .host = process.host,
                         .rank = process.rank,
                         .identity = process.identity,
                         .executable = process.executable,
                         .arguments = process.command,
                         .python = process.python_version,
                         .pytorch = process.pytorch_version,
                         .packages = process.packages,
                         .driver = process.driver_release,
                         .driver_cuda = machine.driver_version != 0 ? cuda_version(machine.driver_version) : "",
                         .visible_devices = evidence.visible_devices.at_init,
                         .variables = process.variables,
                         .launches = list_launches(evidence, findings),
                         .job = evidence.job,
                         .exceptions = exceptions_of(evidence, findings),
                         .raised_at = process.raised_at};
    listed.job.started_ms = process.started_ms;
    if (process.ending != record::Ending::unknown)
        (process.ending == record::Ending::exited ? listed.exit_status : listed.signal) = process.ending_code;
    for (const Gpu& gpu : machine.visible.value_or(std::vector<Gpu>()))
        listed.gpus.push_back({gpu.name, arch_name(gpu.arch)});
    for (const std::string& path : process.cuda_libraries)
        listed.libraries.push_back({path, text_named(process.library_versions, path)});
    return listed;
}

}  // namespace

Report make_report(const Evidence& evidence, std::vector<Finding> findings) {
    const auto& gpus = evidence.machine.visible;
    for (Finding& finding : findings) {
        if (const auto device = static_cast<std::size_t>(finding.origin.device); gpus && device < gpus->size())
            finding.origin.gpu = (*gpus)[device].name;
        if (finding.origin.site.is_recomputation && !finding.origin.only_surfaced)
            finding.evidence.push_back(sentence("recomputation"));
        name_process(finding.origin, evidence.process);
        judge_node(finding, evidence);
        if (evidence.job.attempt > 0) finding.facts["attempt"] = std::int64_t{evidence.job.attempt};
    }
    Report report{.findings = std::move(findings), .notes = evidence.gaps};
    if (evidence.hang && evidence.hang->has_unknown_end) report.notes.push_back(note_on_killed_wait(evidence));
    if (evidence.process.pid != 0) report.processes = {list_process(evidence, report.findings)};
    for (Finding& finding : report.findings)
        place_in_compiled_code(finding);  // the launches are matched by their calls
    return report;
}

}  // namespace cudiag

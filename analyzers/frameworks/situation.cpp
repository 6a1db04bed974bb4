#include "analyzers/frameworks/situation.hpp"

#include <algorithm>
#include <ranges>

#include "analyzers/driver/absence.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

std::string line_of(const Frame& frame) {
    std::string file = frame.file;
    std::ranges::replace(file, '\\', '/');
    return file + ":" + frame.function + "\n";
}

std::string stack_of(const Site& site) {
    std::string lines;
    for (const Frame& frame : site.python) lines += line_of(frame);
    return lines;
}

std::string caller_of(const Site& site) {
    static const Pattern plumbing(R"((?:^|/)torch/|/contextlib\.py:|accelerate/hooks\.py:|torchinductor_|^<)");
    for (const Frame& frame : site.python) {
        if (const std::string line = line_of(frame); !plumbing.is_in(line)) return line;
    }
    return site.library ? line_of(*site.library) : "";
}

// A loss may be the user's own, and then only the launches before it tell whose model made the logits.
const Site* last_layer(const Evidence& evidence) {
    static const Pattern layer(R"(torch/nn/modules/(?:linear|conv)\.py$)");
    const std::uint64_t end =
        evidence.fault && !evidence.fault->suspects.empty() ? evidence.fault->suspects.back().number : UINT64_MAX;
    for (const Launch& launch : std::views::reverse(evidence.recent_launches)) {
        if (launch.number <= end && !launch.site.python.empty() && layer.is_in(launch.site.python.front().file))
            return &launch.site;
    }
    return nullptr;
}

// Of two look-ups on one line, only the one that failed.
std::string code_of(const Frame& frame) {
    const auto first = static_cast<std::size_t>(frame.column), last = static_cast<std::size_t>(frame.end_column);
    const bool is_marked = first > 0 && first <= last && last <= frame.source.size();
    return is_marked ? frame.source.substr(first - 1, last - first + 1) : frame.source;
}

std::string place_in_model(const Site& site) {
    const std::optional<Frame>& frame = site.library ? site.library : site.user;
    return site.layer.path + "\n" + site.layer.type + "\n" + (frame ? code_of(*frame) : "") + "\n" +
           site.layer.outermost_type + "\n";
}

// Only a record can show that there was no Python.
bool is_native_program(const Evidence& evidence, const Site& site) {
    const Process& process = evidence.process;
    return process.pid != 0 && !process.executable.empty() && process.python_version.empty() && site.python.empty();
}

std::string setting_of(const Evidence& evidence) {
    const std::string& named = evidence.job.scheduler;
    std::string lines = named.empty() && job_id_of(evidence.process).empty() ? "" : "scheduler " + named + "\n";
    if (evidence.machine.host && !evidence.machine.host->container.empty()) lines += "container\n";
    for (const std::string name : {"windows", "wsl", "sanitizer"}) {
        if (evidence.output && evidence.output->setting.stated_in.contains(name)) lines += name + "\n";
    }
    return lines;
}

}  // namespace

Situation situation_of(const Finding& finding, const Evidence& evidence) {
    const Origin& origin = finding.origin;
    const Site* head = origin.only_surfaced ? nullptr : last_layer(evidence);
    Situation situation{{"stack", stack_of(origin.site)},
                        {"caller", origin.only_surfaced ? "" : caller_of(origin.site)},
                        {"place", origin.only_surfaced ? "" : place_in_model(origin.site)},
                        {"head", head != nullptr ? head->layer.path + " " + caller_of(*head) : ""},
                        {"setting", setting_of(evidence)},
                        {"packages", ""},
                        {"language", is_native_program(evidence, origin.site) ? "native" : ""},
                        {"fixes", ""}};
    const bool has_pytorch = !evidence.process.pytorch_version.empty() || contains(situation["stack"], "/torch/");
    if (has_pytorch) situation["packages"] = "torch\n";
    for (const auto& [name, version] : evidence.process.packages) situation["packages"] += name + "\n";
    for (const auto& [fix, wording] : finding.wording) situation["fixes"] += wording.key + "\n";
    return situation;
}

}  // namespace cudiag

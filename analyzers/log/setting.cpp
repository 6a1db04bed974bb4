#include "analyzers/log/setting.hpp"

#include "analyzers/architectures/build.hpp"
#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/common/gpus.hpp"
#include "analyzers/driver/driver.hpp"
#include "analyzers/log/meanings.hpp"
#include "names/statuses.hpp"
#include "names/versions.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

int gpu_arch(const Evidence& evidence) {
    const Gpu* gpu = gpu_of(evidence.machine, -1);
    return gpu != nullptr ? gpu->arch : 0;
}

// From there on it is the same case as a call that the shim saw refused.
void adopt(Finding& finding, Finding shared) {
    finding.summary = shared.summary;
    finding.evidence.insert(finding.evidence.end(), shared.evidence.begin(), shared.evidence.end());
    finding.fixes = shared.fixes;
    finding.wording = shared.wording;
    if (shared.facts.contains("install") && !contains(finding.fixes.front(), "torchvision torchaudio"))
        finding.fixes.insert(finding.fixes.begin() + 1, sentence("log.name_companions"));
    finding.facts.merge(shared.facts);
}

void describe_build_tag(Finding& finding, const Evidence& evidence) {
    const Setting& setting = evidence.output->setting;
    if (const auto doubt = if_newer_than_known(setting.build_cuda)) {
        finding.evidence.push_back(*doubt);
        return;
    }
    std::vector<int> archs;
    for (const auto& [arch, range] : catalogue().toolkits) {
        if (range.first <= setting.build_cuda && (range.last == 0 || setting.build_cuda <= range.last))
            archs.push_back(arch);
    }
    if (archs.empty()) return;
    cite(finding, *evidence.output, {"tag", "build_cuda"});
    const Values values{{"build", setting.build_tag.empty() ? "this" : "the +cu" + setting.build_tag},
                        {"cuda", cuda_version(setting.build_cuda)},
                        {"oldest", std::to_string(archs.front())},
                        {"newest", std::to_string(archs.back())}};
    finding.facts["build_cuda"] = values.at("cuda");
    finding.evidence.push_back(sentence("log.build_knows", values));
    if (gpu_arch(evidence) == 0) finding.fixes.insert(finding.fixes.begin(), sentence("log.other_build", values));
}

bool describe_missing_arch(Finding& finding, const Evidence& evidence) {
    const Setting& setting = evidence.output->setting;
    if (setting.archs.empty()) describe_build_tag(finding, evidence);
    if (gpu_arch(evidence) == 0) return false;
    cite(finding, *evidence.output, {"gpu", "arch", "archs"});

    GpuCode code;
    if (!setting.archs.empty() || (build_cannot_know_gpu(evidence) && !setting.build_tag.empty())) {
        code = {"PyTorch", setting.archs, GpuCode::Owner::pytorch, "torch", evidence.process.pytorch_version};
        if (code.version.empty()) code.version = sentence("log.as_installed");
    }
    Evidence refusal{.process = {.packages = evidence.process.packages}, .machine = evidence.machine};
    if (std::string& name = refusal.machine.visible->front().name; name.empty()) name = "unnamed";
    const std::optional<Finding> shared = analyze_build(
        refusal, {.status = status_of(Library::runtime, status::no_kernel_image), .device = 0, .code = code});
    if (!shared) return false;
    adopt(finding, *shared);
    finding.facts.erase("binary");  // the text names no file
    return true;
}

bool describe_versions(Finding& finding, const Evidence& evidence) {
    const int driver = evidence.machine.driver_version;
    const int needed = evidence.output->setting.build_cuda;
    const bool knows_driver = driver >= 1000;
    const bool is_proved = finding.cause == "driver-too-old" && knows_driver && is_too_old_for(driver, needed / 1000);
    Values values{{"driver_cuda", cuda_version(driver)}, {"needed", cuda_version(needed)}};
    if (knows_driver) {
        cite(finding, *evidence.output, {"driver_cuda"});
        finding.facts["driver_cuda"] = values.at("driver_cuda");
        finding.evidence.push_back(sentence("log.driver_stops_at", values));
        finding.fixes.insert(finding.fixes.begin(), sentence("log.build_for_driver", values));
    }
    if (const auto doubt = if_newer_than_known(std::max(driver, needed))) finding.evidence.push_back(*doubt);
    if (needed == 0) return false;
    cite(finding, *evidence.output, {"tag", "build_cuda"});
    finding.facts["build_cuda"] = values.at("needed");
    if (const auto oldest = oldest_driver_for(needed / 1000); oldest && finding.cause == "driver-too-old") {
        values["oldest"] = std::to_string(*oldest);
        finding.evidence.push_back(sentence("log.build_needs_driver", values));
    }
    if (!is_proved) return false;
    adopt(finding, describe_old_driver(Draft(finding.cause, finding.confidence), evidence, needed / 1000));
    return true;
}

}  // namespace

bool build_cannot_know_gpu(const Evidence& evidence) {
    const int arch = gpu_arch(evidence);
    const auto range = catalogue().toolkits.find(arch / 10 * 10);  // code for sm_80 runs on sm_89 too
    const int cuda = evidence.output->setting.build_cuda;
    return range != catalogue().toolkits.end() && cuda != 0 &&
           (cuda < range->second.first || (range->second.last != 0 && cuda > range->second.last && arch != 75));
}

bool describe_setting(Finding& finding, const Evidence& evidence) {
    if (finding.cause == "missing-arch") return describe_missing_arch(finding, evidence);
    return (finding.cause == "driver-too-old" || finding.cause == "ptx-too-new") &&
           describe_versions(finding, evidence);
}

void cite(Finding& finding, const Output& output, std::initializer_list<const char*> names) {
    for (const char* name : names) {
        const auto index = output.setting.stated_in.find(name);
        if (index != output.setting.stated_in.end()) quote(finding, output.messages.at(index->second));
    }
}

}  // namespace cudiag

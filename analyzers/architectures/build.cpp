#include "analyzers/architectures/build.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analyzers/common/gpus.hpp"
#include "analyzers/common/status_only.hpp"
#include "names/archs.hpp"
#include "names/libraries.hpp"
#include "names/statuses.hpp"
#include "names/versions.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int unsupported_ptx = 222;

std::string dotted(int number) { return fmt::format("{}.{}", number / 10, number % 10); }

// The newest PTX that a driver for this CUDA compiles: 87 for 12080. 0 if that is not known.
int newest_ptx(int driver_version) {
    const auto release = catalogue().releases.find(driver_version);
    return release != catalogue().releases.end() ? release->second.ptx : 0;
}

bool ptx_is_too_new(const GpuCode& code, int arch, int driver_version) {
    const int newest = newest_ptx(driver_version);
    return newest != 0 && code.ptx_version > newest && needs_ptx_on(code.archs, arch);
}

std::string toolkits_for(Draft& draft, int arch) {
    const auto range = catalogue().toolkits.find(arch);
    if (const int newest = catalogue().toolkits.rbegin()->first; arch > newest)
        draft.set("version", arch_name(arch)).set("newest", arch_name(newest)).evidence("newer_than_known");
    if (range == catalogue().toolkits.end()) return draft.sentence("toolkit_unknown");
    draft.set("first", cuda_version(range->second.first)).set("last", cuda_version(range->second.last));
    return draft.sentence(range->second.last != 0 ? "toolkit_range" : "toolkit_from");
}

// "2.7.1" of "2.7.1+cu118", if that release also has this build. A nightly or a vendor's version has none.
std::string release_in(const PytorchBuild& build, const std::string& version) {
    static const Pattern released(R"(\A(\d\.\d\d?\.\d\d?)(?:\+c[pu]u?\d*)?\z)");
    std::string release = released.capture_in(version);
    if (release.empty()) return "";
    const std::vector<std::string> parts = split(release, '.');
    const int number = small_number(parts[0]) * 100 + small_number(parts[1]);
    return build.first <= number && (build.last == 0 || number <= build.last) ? release : "";
}

void suggest_pytorch(Draft& draft, const Evidence& evidence, const GpuCode& code, int arch) {
    const int driver = evidence.machine.driver_version;
    const PytorchBuild* chosen = nullptr;
    const auto driver_runs = [&](const PytorchBuild& build) { return !is_too_old_for(driver, build.cuda / 1000); };
    const auto merit = [&](const PytorchBuild& build) {
        return std::pair(driver_runs(build), !release_in(build, code.version).empty());
    };
    for (const PytorchBuild& build : catalogue().pytorch_builds) {
        if (build.platform != evidence.machine.platform || code.version.ends_with(build.tag) ||
            !any_runs_on(build.archs, arch))
            continue;
        if (chosen == nullptr || merit(build) > merit(*chosen)) chosen = &build;
    }
    if (chosen == nullptr) {
        draft.set("platform", evidence.machine.platform).fix("fix_pytorch_source");
        return;
    }
    name_pytorch(draft, *chosen, code.version, evidence.process);
    draft.fix("fix_pytorch");
    if (!driver_runs(*chosen)) draft.fix("fix_driver_too");
}

Finding analyze_ptx(const Evidence& evidence, const FailedCall& call) {
    const int driver = evidence.machine.driver_version;
    const Gpu* gpu = gpu_of(evidence.machine, call.device);
    Draft draft("ptx-too-new", Confidence::certain, call);
    if (gpu != nullptr && call.code && ptx_is_too_new(*call.code, gpu->arch, driver))
        return describe_new_ptx(draft, *call.code, *gpu, driver);
    // PTX that was made at run time is in no file, but the driver's log may name its version.
    if (!call.detail.empty()) draft.evidence("library_says");
    if (driver == 0) return draft.summary().fix().finding();
    return draft.fact("driver_cuda", cuda_version(driver)).summary("summary_driver").fix("fix_older").finding();
}

std::size_t count_running(const CudaBinary& binary, int arch) {
    std::size_t count = 0;
    for (const CodeGroup& group : binary.groups) count += any_runs_on(group.archs, arch) ? group.count : 0;
    return count;
}

// Libraries hold kernels for particular GPUs, and choose among them. So they are held against the GPU that
// they serve best, and only a user's own program against all that it holds.
std::size_t count_needed(const CudaBinary& binary) {
    constexpr std::size_t nvidias_share = 50, frameworks_share = 2;
    std::size_t best = 0;
    for (const std::string& target : binary.code.archs)
        best = std::max(best, count_running(binary, arch_number(target)));
    const bool chooses_much = binary.code.owner == GpuCode::Owner::nvidia || binary.loose_files != 0;
    return std::max<std::size_t>(best / (chooses_much ? nvidias_share : frameworks_share), 1);
}

// How many fat binaries run in each way.
struct Coverage {
    std::size_t native = 0, compiled = 0, lacking = 0, total = 0;
    const CodeGroup* too_new = nullptr;
    const CodeGroup* largest_lacking = nullptr;  // of those that are meant for any GPU
};

Coverage tally_of(const CudaBinary& binary, int arch, int driver_version) {
    Coverage tally;
    for (const CodeGroup& group : binary.groups) {
        tally.total += group.count;
        if (!any_runs_on(group.archs, arch)) {
            tally.lacking += group.count;
            const bool is_largest = tally.largest_lacking == nullptr || group.count > tally.largest_lacking->count;
            if (is_largest && !are_special(group.archs)) tally.largest_lacking = &group;
        } else if (ptx_is_too_new({.archs = group.archs, .ptx_version = group.ptx_version}, arch, driver_version)) {
            tally.too_new = &group;
        } else {
            (needs_ptx_on(group.archs, arch) ? tally.compiled : tally.native) += group.count;
        }
    }
    return tally;
}

}  // namespace

void name_code_and_gpu(Draft& draft, const GpuCode& code, const Gpu& gpu) {
    draft.fact("device_arch", arch_name(gpu.arch)).set("gpu", gpu.name).set("version", code.version);
    if (!code.binary.empty()) draft.fact("binary", code.binary);
    if (!code.archs.empty()) draft.fact("binary_archs", code.archs);
    draft.set("file", code.binary.empty() ? "the program" : std::string(file_name(code.binary)));
}

void describe_code(Draft& draft, const GpuCode& code, int arch, const std::string& sentence) {
    std::vector<std::string> cubins;
    std::vector<std::string> ptx;
    for (const std::string& target : code.archs) (is_ptx(target) ? ptx : cubins).push_back(target);
    draft.set("cubins", cubins.empty() ? "no machine code" : "machine code for " + join(cubins));
    draft.set("ptx", ptx.empty() ? "no PTX" : "PTX for " + join(ptx)).evidence(sentence);
    const auto is_newer = [&](const std::string& target) { return arch_number(target) > arch; };
    if (std::ranges::all_of(code.archs, is_newer)) draft.evidence("gpu_is_older");
}

void suggest_build(Draft& draft, const Evidence& evidence, const GpuCode& code, int arch) {
    draft.set("number", arch).set("dotted", dotted(arch)).set("package", code.package);
    draft.set("toolkits", toolkits_for(draft, arch));
    switch (code.owner) {
        case GpuCode::Owner::pytorch: suggest_pytorch(draft, evidence, code, arch); return;
        case GpuCode::Owner::nvidia: draft.set("library", library_stem(code.binary)).fix("fix_nvidia"); return;
        case GpuCode::Owner::package: draft.fix("fix_package"); break;
        case GpuCode::Owner::user: break;
    }
    if (!evidence.process.pytorch_version.empty()) draft.fix("fix_extension");
    draft.fix("fix_gencode");
}

const PytorchBuild* pytorch_for_driver(const Evidence& evidence) {
    const Machine& machine = evidence.machine;
    const std::vector<Gpu> gpus = machine.visible.value_or(machine.installed.value_or(std::vector<Gpu>()));
    const PytorchBuild* chosen = nullptr;
    for (const PytorchBuild& build : catalogue().pytorch_builds) {
        const auto runs = [&](const Gpu& gpu) { return gpu.arch == 0 || any_runs_on(build.archs, gpu.arch); };
        if (build.platform != machine.platform || build.cuda / 1000 > machine.driver_version / 1000 ||
            !std::ranges::all_of(gpus, runs))
            continue;
        if (!release_in(build, evidence.process.pytorch_version).empty()) return &build;
        if (chosen == nullptr) chosen = &build;
    }
    return chosen;
}

void name_pytorch(Draft& draft, const PytorchBuild& build, const std::string& version, const Process& process) {
    const std::string release = release_in(build, version);
    std::string requirements = release.empty() ? "torch" : "torch==" + release;
    for (const std::string companion : {"torchvision", "torchaudio"}) {
        if (process.packages.contains(companion)) requirements += " " + companion;
    }
    draft.fact("install", build.tag).set("cuda", cuda_version(build.cuda)).set("requirements", requirements);
}

std::optional<std::string> if_newer_than_known(int cuda) {
    const int newest = catalogue().releases.rbegin()->first;
    if (cuda <= newest) return std::nullopt;
    return sentence("newer_than_known", {{"version", "CUDA " + cuda_version(cuda)}, {"newest", cuda_version(newest)}});
}

Finding describe_new_ptx(Draft draft, const GpuCode& code, const Gpu& gpu, int driver_version) {
    name_code_and_gpu(draft, code, gpu);
    const auto& releases = catalogue().releases;
    const auto toolkit =
        std::ranges::find_if(releases, [&](const auto& release) { return release.second.ptx == code.ptx_version; });
    const bool is_known = toolkit != releases.end();
    draft.fact("driver_cuda", cuda_version(driver_version)).fact("driver_ptx", dotted(newest_ptx(driver_version)));
    draft.fact("ptx_version", dotted(code.ptx_version)).set("number", gpu.arch);
    if (is_known) draft.fact("toolkit", cuda_version(toolkit->first)).set("oldest", toolkit->second.driver);
    draft.summary(is_known ? "summary_versions" : "summary_driver").evidence("needs_ptx").evidence("versions");
    if (const int newest = releases.rbegin()->second.ptx; code.ptx_version > newest)
        draft.set("version", "PTX " + dotted(code.ptx_version))
            .set("newest", dotted(newest))
            .evidence("newer_than_known");
    // Machine code from a later major version does not load either.
    if (code.owner == GpuCode::Owner::user && is_known && toolkit->first / 1000 == driver_version / 1000)
        draft.fix("fix_gencode");
    draft.fix("fix_older");
    if (is_known) draft.fix("fix_upgrade");
    return draft.finding();
}

std::optional<Finding> analyze_build(const Evidence& evidence, const FailedCall& call) {
    if (returned(call, unsupported_ptx)) return analyze_ptx(evidence, call);
    const bool says_no_image = returned(call, status::no_kernel_image);
    // These two also mean a wrong name or pointer, so they need the binary to prove it.
    if (!says_no_image && !returned(call, status::invalid_device_function) && !returned(call, status::not_found))
        return std::nullopt;
    const Gpu* gpu = gpu_of(evidence.machine, call.device);
    const bool has_archs = call.code && !call.code->archs.empty();
    const bool is_proved = gpu != nullptr && has_archs && !any_runs_on(call.code->archs, gpu->arch);
    if (!says_no_image && !is_proved) return std::nullopt;
    if (gpu == nullptr) return analyze_status(call);

    Draft draft("missing-arch", is_proved || !has_archs ? Confidence::certain : Confidence::likely, call);
    const GpuCode code = call.code.value_or(GpuCode{});
    name_code_and_gpu(draft, code, *gpu);
    draft.summary(code.owner == GpuCode::Owner::pytorch ? "summary_pytorch" : "summary_file");
    if (has_archs) describe_code(draft, code, gpu->arch, "code");
    suggest_build(draft, evidence, code, gpu->arch);
    return draft.finding();
}

Fit fit_of(const CudaBinary& binary, int arch, int driver_version) {
    const GpuCode::Owner owner = binary.code.owner;
    const bool needs_all = binary.loose_files == 0 &&
                           (owner == GpuCode::Owner::user || (owner == GpuCode::Owner::package && binary.was_named));
    const Coverage tally = tally_of(binary, arch, driver_version);
    Fit fit{.lacking = tally.lacking, .total = tally.total, .example = tally.largest_lacking};
    if (fit.total == 0) return fit;
    const std::size_t needed = needs_all ? 1 : count_needed(binary);
    const bool has_too_few = tally.native + tally.compiled < needed;
    if (tally.too_new != nullptr && (needs_all || has_too_few)) {
        fit.verdict = Fit::Verdict::ptx_too_new;
        fit.example = tally.too_new;
    } else if (fit.lacking == fit.total || (owner == GpuCode::Owner::nvidia && has_too_few)) {
        fit.verdict = Fit::Verdict::no;
    } else if (has_too_few || (needs_all && fit.example != nullptr)) {
        fit.verdict = Fit::Verdict::partly;
    } else if (needs_all ? tally.compiled != 0 : tally.native < needed) {
        fit.verdict = Fit::Verdict::ptx;
    }
    return fit;
}

}  // namespace cudiag

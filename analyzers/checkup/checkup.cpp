#include "analyzers/checkup/checkup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "analyzers/architectures/build.hpp"
#include "analyzers/checkup/binaries.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/common/gpus.hpp"
#include "analyzers/device/device.hpp"
#include "analyzers/device/visible_devices.hpp"
#include "analyzers/hardware/hardware.hpp"
#include "analyzers/libraries/libraries.hpp"
#include "analyzers/libraries/route.hpp"
#include "analyzers/process/findings.hpp"
#include "analyzers/process/overview.hpp"
#include "names/archs.hpp"
#include "names/libraries.hpp"
#include "names/versions.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

Finding describe_trouble(const DriverTrouble& trouble, const Machine& machine) {
    const bool has_hung = trouble.kind == DriverTrouble::Kind::hung;
    Draft draft("driver-not-ready", has_hung ? Confidence::likely : Confidence::certain);
    draft.fact("step", trouble.step);
    draft.set("seconds", trouble.detail).set("ending", trouble.detail).set("message", trouble.detail);
    if (machine.driver) describe_route(draft.fact("driver", machine.driver->path), *machine.driver);
    if (has_hung) return draft.summary("summary_hung").fix("fix_hung").finding();
    const bool has_crashed = trouble.kind == DriverTrouble::Kind::crashed;
    draft.summary(has_crashed ? "summary_crashed" : "summary_unloadable")
        .evidence(has_crashed ? "crashed" : "loader_says");
    return draft.fix("fix_reinstall").finding();
}

void check_machine(const Evidence& evidence, std::vector<Finding>& findings) {
    const Checkup& checkup = *evidence.checkup;
    const auto add = [&](std::optional<Finding> finding) {
        if (finding) findings.push_back(std::move(*finding));
    };
    if (checkup.trouble) add(describe_trouble(*checkup.trouble, evidence.machine));
    if (!evidence.failures.empty()) add(analyze_call(evidence, evidence.failures.front()));
    if (findings.empty() || findings.back().cause != "hardware-fault") add(check_hardware(evidence));
    if (!evidence.machine.visible) return;
    if (auto finding = analyze_list(evidence, {.visible_devices = evidence.visible_devices.at_init})) {
        finding->consequences.clear();  // no call failed
        add(std::move(finding));
    }
    for (const std::size_t ordinal : busy_ordinals(evidence))
        add(describe_busy_gpu(Draft("device-busy", Confidence::certain), evidence, ordinal));
}

Report analyze_checkup(const Evidence& evidence) {
    Report result;
    check_machine(evidence, result.findings);
    check_binaries(evidence, result);
    const bool has_mismatch = std::ranges::count(result.findings, "library-mismatch", &Finding::cause) != 0;
    if (auto finding = has_mismatch ? std::nullopt : check_families(evidence)) result.findings.push_back(*finding);
    std::ranges::stable_sort(result.findings, {}, &Finding::confidence);
    return result;
}

// The installed GPUs, or else the visible ones, each with its CUDA ordinal if it has one.
std::vector<std::pair<Gpu, std::optional<int>>> listed_gpus(const Machine& machine) {
    std::vector<std::pair<Gpu, std::optional<int>>> listed;
    for (const Gpu& gpu : machine.installed.value_or(std::vector<Gpu>())) listed.emplace_back(gpu, std::nullopt);
    for (std::size_t ordinal = 0; machine.visible && ordinal < machine.visible->size(); ++ordinal) {
        const Gpu* gpu = installed_gpu(machine, ordinal);
        if (gpu == nullptr || listed[static_cast<std::size_t>(gpu - machine.installed->data())].second) {
            listed.emplace_back((*machine.visible)[ordinal], static_cast<int>(ordinal));
        } else {
            listed[static_cast<std::size_t>(gpu - machine.installed->data())].second = static_cast<int>(ordinal);
        }
    }
    return listed;
}

ListedMachine list_machine(const Evidence& evidence) {
    const Machine& machine = evidence.machine;
    const LibraryFile driver = machine.driver.value_or(LibraryFile());
    ListedMachine listed{
        .host = evidence.process.host,
        .driver = {driver.path, driver.version, machine.driver_version != 0 ? cuda_version(machine.driver_version) : "",
                   machine.host->module_version},
        .visible_devices = evidence.visible_devices.at_init};
    for (const auto& [gpu, ordinal] : listed_gpus(machine))
        listed.gpus.push_back(
            {gpu.name, gpu.arch != 0 ? arch_name(gpu.arch) : "", gpu.uuid, gpu.memory_bytes, ordinal});
    return listed;
}

ListedBinary list_binary(const CudaBinary& binary, const Evidence& evidence) {
    constexpr std::array verdict_names{"yes", "ptx", "partly", "no", "ptx-too-new"};
    ListedBinary listed{.path = binary.code.binary};
    for (const std::string& target : binary.code.archs) (is_ptx(target) ? listed.ptx : listed.cubin).push_back(target);
    auto& runs_on = listed.runs_on.emplace();
    for (const Gpu& gpu : evidence.checkup->targets) {
        const Fit fit = fit_of(binary, gpu.arch, evidence.machine.driver_version);
        if (fit.total != 0) runs_on[arch_name(gpu.arch)] = verdict_names.at(static_cast<std::size_t>(fit.verdict));
    }
    return listed;
}

// What was not checked, and why.
void add_limits(std::vector<std::string>& notes, const Evidence& evidence) {
    const Checkup& checkup = *evidence.checkup;
    if (checkup.is_for_whole_node) return;
    const auto is_pytorchs = [](const CudaBinary& binary) { return binary.code.owner == GpuCode::Owner::pytorch; };
    if (checkup.search_limit != 0)
        notes.push_back(sentence("checkup.search_stopped", {{"limit", std::to_string(checkup.search_limit)}}));
    if (!evidence.process.pytorch_version.empty() && std::ranges::none_of(checkup.binaries, is_pytorchs)) {
        notes.push_back(sentence("checkup.pytorch_without_cuda"));
    } else if (checkup.binaries.empty()) {
        notes.push_back(sentence("checkup.no_binary"));
    } else if (checkup.targets.empty()) {
        notes.push_back(sentence("checkup.no_target"));
    }
}

// Neither is a reason to drain a node.
void add_remarks_on_node(std::vector<std::string>& notes, const Evidence& evidence) {
    const Machine& machine = evidence.machine;
    if (!machine.installed || machine.installed->empty()) return;
    if (!machine.xids) notes.push_back(sentence("checkup.log_unread"));
    for (const Gpu& gpu : *machine.installed) {
        for (const GpuProcess& holder : other_users(machine, gpu, 0)) {
            if (!holder.used_bytes) continue;
            notes.push_back(
                sentence("checkup.memory_held", {{"gpu", std::to_string(&gpu - machine.installed->data())},
                                                 {"size", byte_size(*holder.used_bytes)},
                                                 {"pid", std::to_string(holder.pid)},
                                                 {"name", holder.name.empty() ? "" : " (" + holder.name + ")"}}));
        }
    }
}

// Its columns are what was checked, one for each kind of GPU, and what was found.
class Sheet {
public:
    explicit Sheet(const Evidence& evidence) : evidence_(evidence), checkup_(*evidence.checkup) {}

    void add(const std::string& name, const std::string& found, std::vector<std::string> verdicts = {}) {
        verdicts.resize(checkup_.targets.size());
        verdicts.insert(verdicts.begin(), name);
        verdicts.push_back(found);
        rows_.push_back(verdicts);
    }

    void add_machine() {
        const Machine& machine = evidence_.machine;
        std::vector<std::string> driver;
        if (machine.driver && !machine.driver->version.empty()) driver.push_back(machine.driver->version);
        if (machine.driver_version != 0) driver.push_back("up to CUDA " + cuda_version(machine.driver_version));
        if (machine.driver) driver.push_back(machine.driver->path);
        if (driver.empty()) driver.emplace_back(checkup_.trouble ? "does not load" : "none");
        add("driver", join(driver));
        if (!machine.host->module_version.empty()) add("kernel module", machine.host->module_version);
        if (!machine.host->container.empty()) add("container", machine.host->container);
        const auto& list = evidence_.visible_devices.at_init;
        add("CUDA_VISIBLE_DEVICES", list ? shell_quoted(*list) : "unset");
        const auto gpus = listed_gpus(machine);
        for (std::size_t index = 0; index < gpus.size(); ++index) {
            const bool is_installed = machine.installed && index < machine.installed->size();
            add(is_installed ? fmt::format("GPU {}", index) : "GPU",
                describe_gpu(gpus[index].first, gpus[index].second));
        }
        if (gpus.empty()) add("GPUs", "none");
    }

    void add_binary(const CudaBinary& binary) {
        constexpr std::array words{"yes", "as PTX", "PARTLY", "NO", "NEW PTX"};
        const int driver = evidence_.machine.driver_version;
        std::vector<std::string> verdicts;
        for (const Gpu& gpu : checkup_.targets) {
            const Fit fit = fit_of(binary, gpu.arch, driver);
            verdicts.emplace_back(fit.total != 0 ? words.at(static_cast<std::size_t>(fit.verdict)) : "");
        }
        std::vector<std::string> found;
        if (is_too_old_for(driver, runtime_of(binary)))
            found.push_back(fmt::format("NEEDS a driver for CUDA {}", runtime_of(binary)));
        for (const LoadFailure& failure : binary.load_failures)
            found.push_back((failure.symbol.empty() ? "LACKS " : "GETS THE WRONG ") + failure.library);
        if (binary.groups.empty() && found.empty() && !binary.was_named) return;
        found.push_back(binary.groups.empty() ? "no kernels" : abridged(binary.code.archs));
        add(short_name(binary), join(found, "; "), verdicts);
    }

    Table table() const {
        std::vector<std::string> columns{"checked"};
        for (const Gpu& gpu : checkup_.targets) columns.push_back("runs on " + arch_name(gpu.arch));
        columns.emplace_back("found");
        return {"Check-up", columns, rows_, true};
    }

private:
    std::string describe_gpu(const Gpu& gpu, std::optional<int> ordinal) const {
        if (gpu.is_lost) return "LOST";
        std::vector<std::string> parts{gpu.name};
        if (gpu.arch != 0) parts.push_back(arch_name(gpu.arch));
        if (gpu.memory_bytes != 0) parts.push_back(byte_size(gpu.memory_bytes));
        parts.push_back(ordinal ? fmt::format("cuda:{}", *ordinal) : "not visible");
        if (gpu.mode == ComputeMode::exclusive) parts.emplace_back("one process at a time");
        if (gpu.mode == ComputeMode::prohibited) parts.emplace_back("CLOSED");
        const std::vector<GpuProcess> users = other_users(evidence_.machine, gpu, 0);
        if (!users.empty())
            parts.push_back(byte_size(bytes_held_by(users)) + " held by " +
                            counted(std::ssize(users), "process", "processes"));
        return join(parts);
    }

    // "sm_75 80 86, compute_120"
    static std::string abridged(const std::vector<std::string>& targets) {
        std::string text = targets.front();
        for (std::size_t at = 1; at < targets.size(); ++at) {
            const bool is_new_kind = is_ptx(targets[at]) != is_ptx(targets[at - 1]);
            text += is_new_kind ? ", " + targets[at] : " " + targets[at].substr(targets[at].find('_') + 1);
        }
        return text;
    }

    // "torch: libtorch_cuda.so". The findings and the JSON have whole paths.
    static std::string short_name(const CudaBinary& binary) {
        const std::string& path = binary.code.binary;
        const std::string name = binary.loose_files != 0
                                     ? counted(static_cast<std::int64_t>(binary.loose_files), "loose file")
                                     : std::string(file_name(path));
        const bool has_package = !binary.code.package.empty() && package_folder(path) != path;
        return has_package ? binary.code.package + ": " + name : name;
    }

    const Evidence& evidence_;
    const Checkup& checkup_;
    Rows rows_;
};

}  // namespace

Report report_on_checkup(const Evidence& evidence) {
    const Checkup& checkup = *evidence.checkup;
    const Report result = analyze_checkup(evidence);
    Report report = make_report(evidence, result.findings);
    add_limits(report.notes, evidence);
    report.notes.insert(report.notes.end(), result.notes.begin(), result.notes.end());
    add_remarks_on_node(report.notes, evidence);
    Sheet sheet(evidence);
    if (evidence.machine.host) {
        report.machine = list_machine(evidence);
        sheet.add_machine();
    }
    if (!checkup.python.empty()) sheet.add("Python", evidence.process.python_version + ", " + checkup.python);
    if (!evidence.process.pytorch_version.empty()) sheet.add("PyTorch", evidence.process.pytorch_version);
    report.binaries.emplace();
    for (const CudaBinary& binary : checkup.binaries) {
        report.binaries->push_back(list_binary(binary, evidence));
        sheet.add_binary(binary);
    }
    report.tables = {sheet.table()};
    if (result.findings.empty()) report.verdict = sentence("checkup.no_problem");
    return report;
}

}  // namespace cudiag

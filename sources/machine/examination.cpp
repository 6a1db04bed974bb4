#include "sources/machine/examination.hpp"

#include <fmt/format.h>

#include <cstring>

#include "sources/machine/cuda_binaries.hpp"
#include "sources/machine/driver_probe.hpp"
#include "sources/machine/host.hpp"
#include "sources/machine/measure.hpp"
#include "sources/machine/nvml.hpp"
#include "support/system/programs.hpp"
#include "support/system/self.hpp"
#include "support/system/terminal.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

void add_target(Checkup& checkup, const Gpu& gpu) {
    if (gpu.arch != 0 && std::ranges::find(checkup.targets, gpu.arch, &Gpu::arch) == checkup.targets.end())
        checkup.targets.push_back(gpu);
}

std::optional<DriverTrouble> trouble_in(const Answers& answers, std::chrono::seconds patience) {
    if (answers.ending == Answers::Ending::hung)
        return DriverTrouble{DriverTrouble::Kind::hung, answers.step, counted(patience.count(), "second")};
    if (answers.ending == Answers::Ending::finished) return std::nullopt;
    const std::string ending =
        answers.signal != 0 ? fmt::format("signal {} ({})", answers.signal, strsignal(answers.signal)) : "no answer";
    return DriverTrouble{DriverTrouble::Kind::crashed, answers.step, ending};
}

void read_load_error(Evidence& evidence, const Answers& answers) {
    const std::string message = answers.text("load_error");
    const auto failure = parse_loader_message(message);
    if (failure && failure->library == "libcuda.so.1") {
        evidence.failures.push_back(call_of_loader(failure->message));
        evidence.machine.load_failures.push_back(*failure);
    } else if (!message.empty()) {
        evidence.checkup->trouble = {DriverTrouble::Kind::unloadable, answers.step, message};
    }
}

void examine_machine(Evidence& evidence, Probe& driver, Probe& nvml, std::chrono::seconds patience,
                     Progress& progress) {
    Checkup& checkup = *evidence.checkup;
    Machine& machine = evidence.machine;
    const auto waiting = [&](std::uint64_t seconds) {
        progress.show("waiting for the driver", seconds, static_cast<std::uint64_t>(patience.count()));
    };
    const Answers of_driver = driver.wait(waiting);
    const Answers of_nvml = nvml.wait(waiting);
    const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
    const auto value = list != nullptr ? std::optional<std::string>(list) : std::nullopt;
    evidence.visible_devices = {value, value, true};
    read_driver_answers(of_driver, evidence);
    checkup.trouble = trouble_in(of_driver, patience);
    read_load_error(evidence, of_driver);
    if (!checkup.trouble) checkup.trouble = trouble_in(of_nvml, patience);
    const NvmlReport managed = read_nvml_answers(of_nvml);
    machine.installed = managed.gpus;
    machine.processes = managed.processes;
    machine.xids = read_xids(0);
    measure_driver(machine, own_surroundings());
    if (machine.driver && machine.driver->version.empty()) machine.driver->version = managed.driver_version;
    for (const Gpu& gpu : machine.visible.value_or(machine.installed.value_or(std::vector<Gpu>())))
        add_target(checkup, gpu);
}

// Only an environment that the user named must be readable.
PythonEnvironment chosen_environment(const Examination& asked, std::vector<std::string>& gaps, Progress& progress) {
    if (!asked.python.empty()) return read_python_environment(asked.python, progress);
    const auto python = asked.binaries.empty() && !asked.is_for_whole_node
                            ? find_installed_program({"python", "python3"})
                            : std::nullopt;
    try {
        if (python) return read_python_environment(*python, progress);
    } catch (const UserError& error) {
        gaps.emplace_back(error.what());
    }
    return {};
}

}  // namespace

Evidence examine(const Examination& asked) {
    Evidence evidence{.process = {.host = host_name(), .variables = own_surroundings().variables},
                      .machine = {.platform = platform_name()}};
    Checkup& checkup = evidence.checkup.emplace();
    checkup.is_for_another_machine = !asked.targets.empty();
    checkup.is_for_whole_node = asked.is_for_whole_node;
    if (asked.is_for_whole_node) unsetenv("CUDA_VISIBLE_DEVICES");
    for (const Gpu& gpu : asked.targets) add_target(checkup, gpu);
    // They answer while the binaries are read.
    std::optional<Probe> driver;
    std::optional<Probe> nvml;
    if (!checkup.is_for_another_machine) {
        driver.emplace(ask_driver, asked.patience);
        nvml.emplace(ask_nvml, asked.patience);
    }
    Progress progress;
    const PythonEnvironment python = chosen_environment(asked, evidence.gaps, progress);
    checkup.python = python.executable;
    checkup.search_limit = python.is_complete ? 0 : most_entries_searched;
    evidence.process.python_version = python.version;
    add_binaries(evidence, asked.binaries, python, progress);
    if (driver && nvml) examine_machine(evidence, *driver, *nvml, asked.patience, progress);
    return evidence;
}

}  // namespace cudiag

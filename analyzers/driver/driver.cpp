#include "analyzers/driver/driver.hpp"

#include <algorithm>

#include "analyzers/architectures/build.hpp"
#include "analyzers/common/catalogue.hpp"
#include "analyzers/driver/absence.hpp"
#include "analyzers/libraries/libraries.hpp"
#include "analyzers/libraries/route.hpp"
#include "names/libraries.hpp"
#include "names/statuses.hpp"
#include "names/versions.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int needs_newer_driver = 36, operating_system = 304;
constexpr int system_not_ready = 802, driver_mismatch = 803, compat_unfit = 804;

LibraryFile driver_of(const Machine& machine) {
    return machine.driver.value_or(LibraryFile{.path = machine.driver_path});
}

void describe_driver(Draft& draft, const Machine& machine) {
    const LibraryFile driver = driver_of(machine);
    if (driver.path.empty()) return;
    draft.fact("driver", driver.path);
    if (!driver.version.empty()) draft.fact("driver_version", driver.version);
    describe_route(draft, driver);
}

std::string module_version(const Machine& machine) { return machine.host ? machine.host->module_version : ""; }

const LibraryFile* copy_for_module(const Machine& machine) {
    const auto found = std::ranges::find(machine.other_drivers, module_version(machine), &LibraryFile::version);
    return found != machine.other_drivers.end() && !found->version.empty() ? &*found : nullptr;
}

void suggest_other_driver(Draft& draft, const Evidence& evidence, const LibraryFile& other) {
    draft.fact("other_driver", other.path).set("other", describe(other)).evidence("hidden");
    const bool is_next = &other == evidence.machine.other_drivers.data() && other.route != LibraryFile::Route::none;
    if (!is_next || !suggest_avoiding(draft, driver_of(evidence.machine), evidence.process))
        suggest_preferring(draft, other);
}

Finding missing(const Evidence& evidence, const FailedCall& call) {
    const Machine& machine = evidence.machine;
    const LoadFailure* load = load_failure_of(evidence, call);
    // Without a record, the process may have had a search path or a container of its own.
    const bool is_sure = load != nullptr ? is_last_word(evidence, *load) : !evidence.process.executable.empty();
    Draft draft("driver-missing", is_sure || evidence.process.pid == 0 ? Confidence::certain : Confidence::likely,
                call);
    draft.summary().evidence(returned(call, status::insufficient_driver) ? "misleading" : "not_loaded");
    if (const LibraryFile* other = copy_for_module(machine)) {
        draft.fact("other_driver", other->path).set("other", describe(*other)).evidence("off_the_path");
        suggest_preferring(draft, *other);
    } else if (!explain_absence(draft, evidence)) {
        draft.fix().fix("fix_container");
    }
    return draft.finding();
}

Finding stub(const Evidence& evidence, const FailedCall& call) {
    const Machine& machine = evidence.machine;
    Draft draft("stub-driver", Confidence::certain, call);
    describe_driver(draft.summary(), machine);
    if (!machine.other_drivers.empty()) {
        suggest_other_driver(draft, evidence, machine.other_drivers.front());
        return draft.finding();
    }
    if (!suggest_avoiding(draft, driver_of(machine), evidence.process)) draft.fix();
    if (machine.driver) explain_absence(draft.evidence("no_real_driver"), evidence);
    return draft.finding();
}

Finding too_old(const Evidence& evidence, const FailedCall& call) {
    const Machine& machine = evidence.machine;
    const int major = evidence.process.runtime_major;
    const bool is_proved = is_too_old_for(machine.driver_version, major);
    Draft draft("driver-too-old", is_proved ? Confidence::certain : Confidence::likely, call);
    if (is_proved) return describe_old_driver(draft, evidence, major);
    describe_driver(draft, machine);
    if (machine.driver_version == 0) return draft.summary().fix().finding();
    draft.fact("driver_cuda", cuda_version(machine.driver_version));
    return draft.summary("summary_call").fix("fix_call").finding();
}

Finding mismatch(const Evidence& evidence, const FailedCall& call) {
    const Machine& machine = evidence.machine;
    const LibraryFile driver = driver_of(machine);
    const std::string module = module_version(machine);
    const bool is_unfit = returned(call, compat_unfit);
    Draft draft("driver-mismatch", Confidence::certain, call);
    describe_driver(draft, machine);
    if (!module.empty()) draft.fact("kernel_module", module);
    const bool has_versions = !module.empty() && !driver.version.empty() && module != driver.version;
    draft.summary(has_versions ? "summary_versions" : "summary");
    if (!has_versions && !module.empty()) draft.evidence("module");
    const bool is_compat = contains(driver.path, "compat");
    if (is_unfit && is_compat) draft.evidence("unfit");
    if (const LibraryFile* other = copy_for_module(machine)) {
        suggest_other_driver(draft, evidence, *other);
    } else if (is_compat && !suggest_avoiding(draft, driver, evidence.process)) {
        draft.fix("fix_remove_compat");
    } else if (!is_compat) {
        const bool is_in_container = machine.host && !machine.host->container.empty();
        const char* fix = is_in_container ? "fix_in_container" : "fix_reboot";
        draft.fix(has_versions ? fix : "fix");
    }
    return draft.finding();
}

Finding fabric_is_down(const Evidence& evidence, const FailedCall& call) {
    const int switches = evidence.machine.host ? evidence.machine.host->switches : 0;
    Draft draft("driver-not-ready", Confidence::certain, call);
    draft.summary("summary_fabric");
    if (switches != 0) draft.fact("nvswitches", switches).evidence("switches");
    const std::string module = module_version(evidence.machine);
    if (!module.empty()) draft.fact("kernel_module", module);
    return draft.fix(module.empty() ? "fix_fabric" : "fix_fabric_version").finding();
}

// The status says nothing here, so all rests on what the operating system shows.
Finding cannot_start(const Evidence& evidence, const FailedCall& call) {
    const Host host = evidence.machine.host.value_or(Host{});
    Draft draft("driver-not-ready", Confidence::likely, call);
    draft.summary().set("missing", join(host.missing_devices)).set("denied", join(host.denied_devices));
    if (host.module_version.empty()) {
        if (host.pci_gpus.value_or(0) == 0) return draft.fix().finding();
        draft.set("gpus", counted(host.pci_gpus.value_or(0), "NVIDIA GPU"));
        return draft.summary("summary_no_module").evidence("no_module").fix("fix_module").finding();
    }
    draft.fact("kernel_module", host.module_version);
    if (host.has_uvm_module == false)
        return draft.summary("summary_no_uvm").evidence("no_uvm").fix("fix_uvm").finding();
    if (!host.missing_devices.empty()) {
        draft.fact("missing_devices", host.missing_devices).evidence("missing_devices");
        return draft.fix(host.container.empty() ? "fix_uvm" : "fix_restart_container").finding();
    }
    if (!host.denied_devices.empty()) return draft.evidence("denied").fix("fix_denied").finding();
    if (host.suspends == 0) return draft.fix().finding();
    return draft.set("suspends", counted(host.suspends, "time")).evidence("suspended").fix("fix_reload").finding();
}

bool failed_to_start(const Evidence& evidence, const FailedCall& call) {
    if (evidence.machine.visible || !evidence.visible_devices.init_was_seen) return false;
    const Host host = evidence.machine.host.value_or(Host{});
    const bool nvml_works = evidence.machine.installed.has_value();
    if (returned(call, status::no_device))
        return host.pci_gpus.value_or(0) > 0 && host.module_version.empty() && !nvml_works;
    // The driver's other functions say "not initialised" after any failed start.
    const bool is_start = call.function == "cuInit" || call.status.library != Library::driver;
    return returned(call, status::unknown) || returned(call, operating_system) ||
           (returned(call, status::not_initialised) && is_start && !evidence.process.forked_after_init);
}

}  // namespace

Finding describe_old_driver(Draft draft, const Evidence& evidence, int major) {
    const Machine& machine = evidence.machine;
    draft.fact("driver_cuda", cuda_version(machine.driver_version)).fact("runtime_major", major);
    describe_driver(draft.set("driver_major", machine.driver_version / 1000).summary("summary_versions"), machine);
    const std::optional<int> oldest = oldest_driver_for(major);
    const auto is_new_enough = [&](const LibraryFile& other) {
        return oldest && parse_integer(other.version.substr(0, other.version.find('.'))) >= *oldest;
    };
    if (const auto newer = std::ranges::find_if(machine.other_drivers, is_new_enough);
        newer != machine.other_drivers.end()) {
        suggest_other_driver(draft, evidence, *newer);
        return draft.finding();
    }
    const PytorchBuild* build = evidence.process.pytorch_version.empty() ? nullptr : pytorch_for_driver(evidence);
    if (build != nullptr) name_pytorch(draft, *build, evidence.process.pytorch_version, evidence.process);
    draft.fix(build != nullptr ? "fix_pytorch" : "fix_older_build");
    if (oldest) draft.set("oldest", *oldest).fix("fix_upgrade");
    return draft.finding();
}

std::optional<Finding> analyze_driver(const Evidence& evidence, const FailedCall& call) {
    const std::string& driver = evidence.machine.driver_path;
    const bool is_insufficient = returned(call, status::insufficient_driver);
    const bool library_could_not_start =
        call.function.ends_with("Create") && contains(call.status.name, "NOT_INITIALIZED");
    if (returned(call, status::stub_library) || (is_stub(driver) && (is_insufficient || library_could_not_start)))
        return stub(evidence, call);
    const LoadFailure* load = load_failure_of(evidence, call);
    const bool could_not_load = load != nullptr && library_stem(load->library) == "libcuda" && load->symbol.empty();
    if (could_not_load || (driver.empty() && (is_insufficient || library_could_not_start)))
        return missing(evidence, call);
    if (is_insufficient || returned(call, needs_newer_driver)) return too_old(evidence, call);
    if (returned(call, driver_mismatch) || returned(call, compat_unfit)) return mismatch(evidence, call);
    if (returned(call, system_not_ready)) return fabric_is_down(evidence, call);
    if (failed_to_start(evidence, call)) return cannot_start(evidence, call);
    return std::nullopt;
}

}  // namespace cudiag

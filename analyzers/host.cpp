#include "analyzers/host.hpp"

#include "analyzers/library_route.hpp"
#include "analyzers/text.hpp"

namespace cudiag {
namespace {

// Both causes of absence share these sentences.
class Absence {
public:
    explicit Absence(Draft& draft) : draft_(draft), words_("driver-missing", Confidence::possible) {}

    Absence& set(const std::string& name, std::string value) {
        words_.set(name, std::move(value));
        return *this;
    }
    Absence& evidence(const std::string& key) {
        draft_.finding().evidence.push_back(words_.sentence(key));
        return *this;
    }
    void fix(const std::string& key) { draft_.finding().fixes.push_back(words_.sentence(key)); }

private:
    Draft& draft_;
    Draft words_;
};

void explain_container(Absence& absence, const Evidence& evidence, const Host& host) {
    absence.set("container", host.container).set("devices", join(host.missing_devices));
    absence.evidence(host.missing_devices.empty() ? "container" : "container_without_devices");
    const std::string capabilities = variable_of(evidence.process, "NVIDIA_DRIVER_CAPABILITIES");
    const std::string devices = variable_of(evidence.process, "NVIDIA_VISIBLE_DEVICES");
    if (devices == "none" || (devices == "void" && !host.missing_devices.empty())) {
        absence.set("value", devices).evidence("container_asked_for_none");
    }
    if (!capabilities.empty() && !contains_any(capabilities, {"compute", "all"})) {
        absence.set("value", capabilities).evidence("no_compute_capability").fix("fix_capabilities");
    } else {
        absence.fix("fix_" + host.container);
    }
}

}  // namespace

std::string job_id_of(const Process& process) {
    const std::string slurm = variable_of(process, "SLURM_JOB_ID");
    return slurm.empty() ? variable_of(process, "PBS_JOBID") : slurm;
}

bool is_job_without_gpu(const Evidence& evidence) {
    const auto is_set = [&](const char* name) { return !variable_of(evidence.process, name).empty(); };
    // OpenPBS empties the list. Where it is unset, the site does not hand out GPUs that way.
    if (!is_set("SLURM_JOB_ID")) return is_set("PBS_JOBID") && evidence.visible_devices.at_start == "";
    const std::string list = variable_of(evidence.process, "CUDA_VISIBLE_DEVICES");
    return !is_set("SLURM_JOB_GPUS") && !is_set("SLURM_STEP_GPUS") && !is_set("SLURM_GPUS_ON_NODE") &&
           (list.empty() || list == "NoDevFiles");
}

bool explain_absence(Draft& draft, const Evidence& evidence) {
    Absence absence(draft);
    if (is_job_without_gpu(evidence)) {
        const std::string scheduler = variable_of(evidence.process, "SLURM_JOB_ID").empty() ? "pbs_" : "";
        draft.fact("job_has_gpu", false);
        absence.set("job", job_id_of(evidence.process))
            .evidence(scheduler + "job_without_gpu")
            .fix("fix_" + scheduler + "job");
        return true;
    }
    if (!evidence.machine.host) return false;
    const Host& host = *evidence.machine.host;
    if (!host.container.empty()) draft.fact("container", host.container);
    if (host.pci_gpus) draft.fact("pci_gpus", std::int64_t{*host.pci_gpus});
    absence.set("gpus", counted(host.pci_gpus.value_or(0), "NVIDIA GPU")).set("module", host.module_version);
    const bool has_module = !host.module_version.empty();
    if (host.pci_gpus == 0 && !has_module) {
        absence.evidence("no_hardware").fix("fix_other_machine");
        return true;
    }
    if (has_module) {
        absence.evidence("module_is_loaded");
    } else if (host.pci_gpus) {
        absence.evidence("hardware_without_module").fix("fix_install");
        return true;
    }
    const bool lacks_access = !host.missing_devices.empty() || evidence.machine.driver_path.empty();
    if (!host.container.empty() && lacks_access) {
        explain_container(absence, evidence, host);
    } else if (!host.denied_devices.empty()) {
        absence.set("devices", join(host.denied_devices)).evidence("denied").fix("fix_denied");
    } else if (has_module && evidence.machine.driver_path.empty()) {
        absence.set("branch", split(host.module_version, '.').front()).fix("fix_user_library");
    } else {
        return false;
    }
    return true;
}

}  // namespace cudiag

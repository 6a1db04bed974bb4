#include "analyzers/driver/absence.hpp"

#include "support/text/text.hpp"

namespace cudiag {
namespace {

const char* fix_for_container(const std::string& container) {
    if (container == "docker") return "absence.fix_docker";
    if (container == "podman") return "absence.fix_podman";
    return container == "apptainer" ? "absence.fix_apptainer" : "absence.fix_kubernetes";
}

void explain_container(Draft& draft, const Evidence& evidence, const Host& host) {
    draft.set("container", host.container).set("devices", join(host.missing_devices));
    draft.evidence(host.missing_devices.empty() ? "absence.container" : "absence.container_without_devices");
    const std::string capabilities = evidence.process.variable("NVIDIA_DRIVER_CAPABILITIES");
    const std::string devices = evidence.process.variable("NVIDIA_VISIBLE_DEVICES");
    if (devices == "none" || (devices == "void" && !host.missing_devices.empty())) {
        draft.set("value", devices).evidence("absence.container_asked_for_none");
    }
    if (!capabilities.empty() && !contains_any(capabilities, {"compute", "all"})) {
        draft.set("value", capabilities).evidence("absence.no_compute_capability").fix("absence.fix_capabilities");
    } else {
        draft.fix(fix_for_container(host.container));
    }
}

}  // namespace

std::string job_id_of(const Process& process) {
    const std::string slurm = process.variable("SLURM_JOB_ID");
    return slurm.empty() ? process.variable("PBS_JOBID") : slurm;
}

bool is_job_without_gpu(const Evidence& evidence) {
    const auto is_set = [&](const char* name) { return !evidence.process.variable(name).empty(); };
    // OpenPBS empties the list. Where it is unset, the site does not hand out GPUs that way.
    if (!is_set("SLURM_JOB_ID")) return is_set("PBS_JOBID") && evidence.visible_devices.at_start == "";
    const std::string list = evidence.process.variable("CUDA_VISIBLE_DEVICES");
    return !is_set("SLURM_JOB_GPUS") && !is_set("SLURM_STEP_GPUS") && !is_set("SLURM_GPUS_ON_NODE") &&
           (list.empty() || list == "NoDevFiles");
}

bool explain_absence(Draft& draft, const Evidence& evidence) {
    if (is_job_without_gpu(evidence)) {
        const bool is_slurm = !evidence.process.variable("SLURM_JOB_ID").empty();
        draft.fact("job_has_gpu", false).set("job", job_id_of(evidence.process));
        draft.evidence(is_slurm ? "absence.job_without_gpu" : "absence.pbs_job_without_gpu")
            .fix(is_slurm ? "absence.fix_job" : "absence.fix_pbs_job");
        return true;
    }
    if (!evidence.machine.host) return false;
    const Host& host = *evidence.machine.host;
    if (!host.container.empty()) draft.fact("container", host.container);
    if (host.pci_gpus) draft.fact("pci_gpus", *host.pci_gpus);
    draft.set("gpus", counted(host.pci_gpus.value_or(0), "NVIDIA GPU")).set("module", host.module_version);
    const bool has_module = !host.module_version.empty();
    if (host.pci_gpus == 0 && !has_module) {
        draft.evidence("absence.no_hardware").fix("absence.fix_other_machine");
        return true;
    }
    if (has_module) {
        draft.evidence("absence.module_is_loaded");
    } else if (host.pci_gpus) {
        draft.evidence("absence.hardware_without_module").fix("absence.fix_install");
        return true;
    }
    const bool lacks_access = !host.missing_devices.empty() || evidence.machine.driver_path.empty();
    if (!host.container.empty() && lacks_access) {
        explain_container(draft, evidence, host);
    } else if (!host.denied_devices.empty()) {
        draft.set("devices", join(host.denied_devices)).evidence("absence.denied").fix("absence.fix_denied");
    } else if (has_module && evidence.machine.driver_path.empty()) {
        draft.set("branch", split(host.module_version, '.').front()).fix("absence.fix_user_library");
    } else {
        return false;
    }
    return true;
}

}  // namespace cudiag

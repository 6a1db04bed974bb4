#include "cli/selftest/sharing.hpp"

#include <fmt/format.h>

#include <fstream>

#include "analyzers/text.hpp"
#include "cli/machine/host.hpp"
#include "cli/sources/nvml.hpp"

namespace cudiag {
namespace {

constexpr std::string_view mps_programs = "nvidia-cuda-mps";  // -control and -server; /proc shows no more of a name

std::string sign_in_nvml(const NvmlReport& nvml) {
    if (nvml.mps_clients.value_or(0) != 0) return "NVML lists " + counted(*nvml.mps_clients, "MPS client");
    for (const GpuProcess& process : nvml.processes.value_or(std::vector<GpuProcess>())) {
        if (contains(process.name, mps_programs)) return fmt::format("process {} is an MPS server", process.pid);
    }
    return "";
}

std::string sign_in_system() {
    for (const fs::path& process : entries_of(system_path("/proc"))) {
        std::string name;
        std::getline(std::ifstream(process / "comm"), name);
        if (name.starts_with(mps_programs))
            return fmt::format("process {} is part of MPS", process.filename().string());
    }
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        if (text.starts_with("CUDA_MPS_")) return fmt::format("{} is set", text.substr(0, text.find('=')));
    }
    // With no variable set, this is where a client finds the daemon, even one outside its container.
    const fs::path pipe = "/tmp/nvidia-mps/control";
    return access(system_path(pipe).c_str(), F_OK) == 0 ? pipe.string() + " exists" : "";
}

std::string reason_to_suspect_mps() {
    const NvmlReport& nvml = nvml_report();
    for (const std::string& sign : {sign_in_nvml(nvml), sign_in_system()}) {
        if (!sign.empty()) return sign;
    }
    return nvml.mps_clients ? "" : "NVML does not list the GPU's processes";
}

}  // namespace

std::string obstacle_to_faults(std::optional<bool> uses_mps) {
    constexpr std::string_view harm = "shared through MPS, where a planted fault would end other programs too";
    if (uses_mps) return *uses_mps ? fmt::format("this GPU is {}", harm) : "";
    const std::string reason = reason_to_suspect_mps();
    if (reason.empty()) return "";
    return fmt::format(
        "this GPU may be {}: the driver is too old to say, and {}. Use a machine without MPS, or "
        "a driver from r545 on",
        harm, reason);
}

}  // namespace cudiag

#include "sources/machine/nvml.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>

#include "sources/machine/host.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// From nvml.h, which the parts of the toolkit that cudiag builds with do not include.
constexpr int not_supported = 3, gpu_is_lost = 15;
constexpr int uncorrected_errors = 1, since_driver_load = 0;
constexpr unsigned recovery_action_field = 230;
constexpr std::uint64_t not_available = UINT64_MAX;

struct PciInfo {
    std::array<char, 16> old_id;
    unsigned domain, bus, device, device_id, subsystem_id;
    std::array<char, 32> id;
};

struct FieldValue {
    unsigned field, scope;
    std::int64_t timestamp, latency;
    int type, status;
    std::uint64_t value;
};

struct MemoryInfo {
    std::uint64_t total, free, used;
};

// The start of an entry, which all versions share.
struct ProcessInfo {
    unsigned pid;
    std::uint64_t used_bytes;
};

constexpr unsigned most_installed_gpus = 64, most_holders = 512;
constexpr std::size_t usual_entry = 24, longest_entry = 32;

// Drivers 535.43 to 535.86 added a member to the entries of the _v3 functions, and 535.98 took it out again.
std::size_t size_of_v3_entry(const std::string& driver) {
    const std::vector<std::string> parts = split(driver, '.');
    const bool is_longer = parts.size() > 1 && parts[0] == "535" && small_number(parts[1]) < 98;
    return is_longer ? longest_entry : usual_entry;
}

class Questions {
public:
    Questions(const Teller& teller, void* nvml) : teller_(teller), nvml_(nvml) {}

    void ask_about_driver() {
        const std::string version = text("nvmlSystemGetDriverVersion");
        v3_entry_ = size_of_v3_entry(version);
        tell("driver", version);
    }

    template <typename... Arguments>
    bool ask(const char* name, Arguments... arguments) {
        status_ = teller_.call(nvml_, name, arguments...);
        if (status_ == gpu_is_lost && !gpu_.empty()) tell("lost", true);
        return status_ == 0;
    }

    template <typename... Arguments>
    std::string text(const char* name, Arguments... arguments) {
        constexpr unsigned size = 80;
        std::array<char, size + 1> buffer{};
        return ask(name, arguments..., buffer.data(), size) ? buffer.data() : "";
    }

    void ask_about_gpu(unsigned index) {
        gpu_ = fmt::format("{}.", index);
        void* device = nullptr;
        if (!ask("nvmlDeviceGetHandleByIndex_v2", index, &device)) return;
        tell("name", text("nvmlDeviceGetName", device));
        tell("uuid", text("nvmlDeviceGetUUID", device));
        if (int major = 0, minor = 0; ask("nvmlDeviceGetCudaComputeCapability", device, &major, &minor))
            tell("arch", major * 10 + minor);
        if (PciInfo pci{}; ask("nvmlDeviceGetPciInfo_v3", device, &pci))
            tell("bus", fmt::format("{:04x}:{:02x}:{:02x}", pci.domain, pci.bus, pci.device));
        if (MemoryInfo memory{}; ask("nvmlDeviceGetMemoryInfo", device, &memory)) tell("memory", memory.total);
        if (int mode = 0; ask("nvmlDeviceGetComputeMode", device, &mode)) tell("mode", mode);
        if (std::uint64_t errors = 0;
            ask("nvmlDeviceGetTotalEccErrors", device, uncorrected_errors, since_driver_load, &errors))
            tell("errors", errors);
        ask_about_health(device);
        ask_about_processes(device);
    }

private:
    template <typename Value>
    void tell(const std::string& name, const Value& value) const {
        teller_.tell(gpu_ + name, value);
    }

    std::optional<std::vector<ProcessInfo>> processes_from(const std::string& function, void* device) {
        // Drivers before r510 have only the second.
        for (const auto& [suffix, entry] : {std::pair("_v3", v3_entry_), std::pair("_v2", usual_entry)}) {
            std::vector<char> bytes(most_holders * longest_entry);
            unsigned count = most_holders;
            if (!ask((function + suffix).c_str(), device, &count, bytes.data())) {
                if (status_ == not_supported) break;
                continue;
            }
            std::vector<ProcessInfo> found(std::min(count, most_holders));
            for (std::size_t at = 0; at < found.size(); ++at)
                std::memcpy(&found[at], &bytes[at * entry], sizeof(ProcessInfo));
            return found;
        }
        return std::nullopt;
    }

    void ask_about_health(void* device) {
        if (FieldValue action{.field = recovery_action_field};
            ask("nvmlDeviceGetFieldValues", device, 1, &action) && action.status == 0)
            tell("recovery", static_cast<std::uint32_t>(action.value));
        unsigned corrected = 0, uncorrected = 0, is_pending = 0, has_failed = 0;
        if (!ask("nvmlDeviceGetRemappedRows", device, &corrected, &uncorrected, &is_pending, &has_failed)) return;
        if (is_pending != 0) tell("remapping_pending", true);
        if (has_failed != 0) tell("remapping_failed", true);
    }

    void ask_about_processes(void* device) {
        const auto found = processes_from("nvmlDeviceGetComputeRunningProcesses", device);
        if (!found) return;
        for (std::size_t index = 0; index < found->size(); ++index) {
            const auto [pid, used_bytes] = (*found)[index];
            const std::string process = fmt::format("{}.", index);
            tell(process + "pid", pid);
            // NVML looks the id up among the caller's processes.
            if (shares_host_process_ids()) tell(process + "name", text("nvmlSystemGetProcessName", pid));
            if (used_bytes != not_available) tell(process + "used", used_bytes);
        }
        tell("processes", found->size());
        // GPUs before Volta cannot list them; there the server is among the processes above.
        const auto clients = processes_from("nvmlDeviceGetMPSComputeRunningProcesses", device);
        if (clients || status_ == not_supported) tell("mps_clients", clients ? clients->size() : 0);
    }

    const Teller& teller_;
    void* nvml_;
    std::string gpu_;
    std::size_t v3_entry_ = usual_entry;
    int status_ = 0;  // of the last question
};

ComputeMode compute_mode(int number) {
    if (number == 0) return ComputeMode::shared;
    if (number == 1 || number == 3) return ComputeMode::exclusive;
    return number == 2 ? ComputeMode::prohibited : ComputeMode::unknown;
}

// An action that is newer than these still takes the GPU out of use.
std::optional<Recovery> recovery_of(std::optional<int> number) {
    if (!number) return std::nullopt;
    return *number >= 0 && *number <= static_cast<int>(Recovery::drain_and_reset) ? static_cast<Recovery>(*number)
                                                                                  : Recovery::reset;
}

Gpu read_gpu(const Answers& answers, const std::string& gpu) {
    return {.name = answers.text(gpu + "name"),
            .uuid = answers.text(gpu + "uuid"),
            .arch = answers.number(gpu + "arch").value_or(0),
            .bus = answers.text(gpu + "bus"),
            .memory_bytes = answers.number<std::uint64_t>(gpu + "memory").value_or(0),
            .mode = compute_mode(answers.number(gpu + "mode").value_or(-1)),
            .uncorrected_errors = answers.number<std::uint64_t>(gpu + "errors").value_or(0),
            .is_lost = answers.facts.contains(gpu + "lost"),
            .recovery = recovery_of(answers.number(gpu + "recovery")),
            .awaits_remapping = answers.facts.contains(gpu + "remapping_pending"),
            .has_failed_remapping = answers.facts.contains(gpu + "remapping_failed")};
}

}  // namespace

void ask_nvml(const Teller& teller) {
    void* nvml = teller.open("libnvidia-ml.so.1");
    if (nvml == nullptr) return;
    const int status = teller.call(nvml, "nvmlInit_v2");
    teller.tell("status", status);
    Questions questions(teller, nvml);
    unsigned count = 0;
    if (status != 0 || !questions.ask("nvmlDeviceGetCount_v2", &count)) return;
    count = std::min(count, most_installed_gpus);
    questions.ask_about_driver();
    teller.tell("gpus", count);
    for (unsigned index = 0; index < count; ++index) questions.ask_about_gpu(index);
}

NvmlReport read_nvml_answers(const Answers& answers) {
    NvmlReport report{.driver_version = answers.text("driver"), .start_status = answers.number("status").value_or(0)};
    if (!answers.number("gpus")) return report;
    report.gpus.emplace();
    report.mps_clients = 0;
    for (int index = 0; index < answers.number("gpus"); ++index) {
        const std::string gpu = fmt::format("{}.", index);
        const std::string uuid = report.gpus->emplace_back(read_gpu(answers, gpu)).uuid;
        const auto clients = answers.number<unsigned>(gpu + "mps_clients");
        report.mps_clients =
            clients && report.mps_clients ? std::optional(*report.mps_clients + *clients) : std::nullopt;
        const auto count = answers.number(gpu + "processes");
        if (count && !report.processes) report.processes.emplace();
        for (int at = 0; at < count; ++at) {
            const std::string process = fmt::format("{}{}.", gpu, at);
            report.processes->push_back({uuid, answers.number(process + "pid").value_or(0),
                                         answers.text(process + "name"),
                                         answers.number<std::uint64_t>(process + "used"), !shares_host_process_ids()});
        }
    }
    return report;
}

const NvmlReport& nvml_report() {
    static const NvmlReport report = [] {
        try {
            return read_nvml_answers(Probe(ask_nvml, std::chrono::seconds(10)).wait());
        } catch (const UserError&) {
            return NvmlReport();  // a diagnosis without NVML's part is better than none
        }
    }();
    return report;
}

}  // namespace cudiag

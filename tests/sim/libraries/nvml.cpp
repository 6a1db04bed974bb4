// NVML counts the installed GPUs, whatever CUDA_VISIBLE_DEVICES says.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <span>
#include <utility>

#include "settings.hpp"

namespace {

enum NvmlStatus {
    success = 0,
    invalid_argument = 2,
    not_supported = 3,
    not_found = 6,
    insufficient_size = 7,
    gpu_is_lost = 15,
    version_mismatch = 18
};

struct FieldValue {
    unsigned field, scope;
    std::int64_t timestamp, latency;
    int type;
    NvmlStatus status;
    std::uint64_t value;
};

struct PciInfo {
    std::array<char, 16> old_id;
    unsigned domain, bus, device, device_id, subsystem_id;
    std::array<char, 32> id;
};

struct MemoryInfo {
    std::uint64_t total, free, used;
};

struct ProcessInfo {
    unsigned pid;
    std::uint64_t used_bytes;
    unsigned gpu_instance, compute_instance;
};

// What the _v3 functions fill in drivers 535.43 to 535.86.
struct LongProcessInfo {
    ProcessInfo usual;
    std::uint64_t protected_bytes;
};

const std::vector<sim::Gpu>& gpus() {
    static const auto& all = *new std::vector(sim::installed_gpus());
    return all;
}

NvmlStatus give(const std::string& text, char* buffer, unsigned size) {
    return std::snprintf(buffer, size, "%s", text.c_str()) < static_cast<int>(size) ? success : insufficient_size;
}

// The driver that came with the release of CUDA, or with the next one that is listed.
std::string driver_release() {
    const std::map<int, std::string> releases{{11080, "520.61.05"}, {12000, "525.60.13"},    {12010, "530.30.02"},
                                              {12020, "535.54.03"}, {12030, "545.23.06"},    {12040, "550.54.14"},
                                              {12060, "560.28.03"}, {12080, "570.26"},       {12090, "575.51.03"},
                                              {13000, "580.65.06"}, {INT32_MAX, "590.44.01"}};
    return releases.lower_bound(sim::driver_version())->second;
}

const sim::Holder& mps_server() {
    static const auto& server = *new sim::Holder{4194000, "nvidia-cuda-mps-server", 0, -1};
    return server;
}

// Each simulated process has a machine of its own, so the only others are those of --held-by. Under MPS they are
// clients, as is whoever keeps the server running, and only the server counts as a compute process.
std::vector<sim::Holder> compute_processes(const sim::Gpu& gpu) {
    return sim::uses_mps() ? std::vector{mps_server()} : gpu.other_processes();
}

std::vector<sim::Holder> mps_clients(const sim::Gpu& gpu) {
    if (!sim::uses_mps()) return {};
    std::vector<sim::Holder> clients = gpu.other_processes();
    clients.push_back({mps_server().pid + 1, "", 0, -1});
    return clients;
}

template <typename Entry, typename Make>
NvmlStatus list(const std::vector<sim::Holder>& holders, unsigned* count, void* entries, Make make) {
    if (std::exchange(*count, static_cast<unsigned>(holders.size())) < holders.size()) return insufficient_size;
    std::transform(holders.begin(), holders.end(), static_cast<Entry*>(entries), make);
    return success;
}

NvmlStatus list_v3(const std::vector<sim::Holder>& holders, unsigned* count, void* entries) {
    const auto usual = [](const sim::Holder& one) { return ProcessInfo{one.pid, one.bytes, UINT32_MAX, UINT32_MAX}; };
    if (driver_release() != "535.54.03") return list<ProcessInfo>(holders, count, entries, usual);
    return list<LongProcessInfo>(holders, count, entries,
                                 [&](const sim::Holder& one) { return LongProcessInfo{usual(one), 0}; });
}

}  // namespace

extern "C" {

NvmlStatus nvmlInit_v2() {
    while (sim::driver_is("hanging")) pause();
    if (sim::driver_is("crashing")) std::raise(SIGSEGV);
    return sim::driver_is("mismatched") ? version_mismatch : success;
}

NvmlStatus nvmlInit() { return nvmlInit_v2(); }
NvmlStatus nvmlShutdown() { return success; }

NvmlStatus nvmlDeviceGetCount_v2(unsigned* count) {
    *count = static_cast<unsigned>(gpus().size());
    return success;
}

NvmlStatus nvmlDeviceGetHandleByIndex_v2(unsigned index, const sim::Gpu** gpu) {
    if (index >= gpus().size()) return invalid_argument;
    if (sim::driver_is("lost-gpu") && index == 0) return gpu_is_lost;
    *gpu = &gpus()[index];
    return success;
}

NvmlStatus nvmlDeviceGetHandleByPciBusId_v2(const char* id, const sim::Gpu** gpu) {
    const auto parts = sim::split(id, ':');
    if (parts.size() != 3) return invalid_argument;
    return nvmlDeviceGetHandleByIndex_v2(static_cast<unsigned>(std::strtoul(parts[1].c_str(), nullptr, 16)) - 1, gpu);
}

NvmlStatus nvmlDeviceGetName(const sim::Gpu* gpu, char* name, unsigned size) { return give(gpu->name(), name, size); }

NvmlStatus nvmlDeviceGetUUID(const sim::Gpu* gpu, char* uuid, unsigned size) {
    return give(gpu->uuid_text(), uuid, size);
}

NvmlStatus nvmlSystemGetDriverVersion(char* version, unsigned size) { return give(driver_release(), version, size); }

NvmlStatus nvmlSystemGetCudaDriverVersion_v2(int* version) {
    *version = sim::driver_version();
    return success;
}

// The GPUs have no NVLink.
NvmlStatus nvmlDeviceGetNvLinkRemoteDeviceType() { return not_supported; }
NvmlStatus nvmlDeviceGetNvLinkRemotePciInfo_v2() { return not_supported; }
NvmlStatus nvmlDeviceGetGpuFabricInfoV() { return not_supported; }

NvmlStatus nvmlDeviceGetCudaComputeCapability(const sim::Gpu* gpu, int* major, int* minor) {
    *major = gpu->arch / 10;
    *minor = gpu->arch % 10;
    return success;
}

NvmlStatus nvmlDeviceGetPciInfo_v3(const sim::Gpu* gpu, PciInfo* pci) {
    *pci = {.bus = static_cast<unsigned>(gpu->index + 1)};
    std::snprintf(pci->id.data(), pci->id.size(), "00000000:%02X:00.0", pci->bus);
    return success;
}

NvmlStatus nvmlDeviceGetMemoryInfo(const sim::Gpu* gpu, MemoryInfo* memory) {
    *memory = {gpu->memory, gpu->memory - gpu->held_by_others(), gpu->held_by_others()};
    return success;
}

NvmlStatus nvmlDeviceGetComputeMode(const sim::Gpu*, int* mode) {
    *mode = sim::compute_mode();
    return success;
}

// Without a setting it answers as a driver that lacks the field.
NvmlStatus nvmlDeviceGetFieldValues(const sim::Gpu* gpu, int count, FieldValue* values) {
    constexpr unsigned recovery_action = 230;
    const std::string action = sim::setting("RECOVERY_ACTION", "");
    for (FieldValue& one : std::span(values, static_cast<std::size_t>(count))) {
        one.status = one.field == recovery_action && !action.empty() ? success : not_supported;
        one.type = 1;  // unsigned int
        one.value = one.status == success && gpu->index == 0 ? std::stoull(action) : 0;
    }
    return success;
}

NvmlStatus nvmlDeviceGetRemappedRows(const sim::Gpu* gpu, unsigned* corrected, unsigned* uncorrected,
                                     unsigned* is_pending, unsigned* has_failed) {
    if (gpu->arch < 80) return not_supported;
    const std::string state = gpu->index == 0 ? sim::setting("REMAPPING", "") : "";
    *corrected = 0;
    *uncorrected = state.empty() ? 0 : 1;
    *is_pending = state == "pending" ? 1 : 0;
    *has_failed = state == "failed" ? 1 : 0;
    return success;
}

NvmlStatus nvmlDeviceGetTotalEccErrors(const sim::Gpu* gpu, int uncorrected, int, std::uint64_t* count) {
    *count = uncorrected == 1 && gpu->index == 0 ? std::stoull(sim::setting("ECC_ERRORS", "0")) : 0;
    return success;
}

NvmlStatus nvmlDeviceGetComputeRunningProcesses_v3(const sim::Gpu* gpu, unsigned* count, void* processes) {
    return list_v3(compute_processes(*gpu), count, processes);
}

NvmlStatus nvmlDeviceGetMPSComputeRunningProcesses_v3(const sim::Gpu* gpu, unsigned* count, void* processes) {
    constexpr int volta = 70;
    return gpu->arch < volta ? not_supported : list_v3(mps_clients(*gpu), count, processes);
}

// The first version's entries end after the bytes.
NvmlStatus nvmlDeviceGetComputeRunningProcesses(const sim::Gpu* gpu, unsigned* count, void* processes) {
    using Entry = std::pair<unsigned, std::uint64_t>;
    return list<Entry>(compute_processes(*gpu), count, processes,
                       [](const sim::Holder& one) { return Entry(one.pid, one.bytes); });
}

NvmlStatus nvmlSystemGetProcessName(unsigned pid, char* name, unsigned size) {
    std::vector<sim::Holder> known = sim::holders();
    if (sim::uses_mps()) known.push_back(mps_server());
    for (const sim::Holder& holder : known) {
        if (holder.pid != pid) continue;
        give(holder.name, name, size);  // a long name is cropped
        return success;
    }
    return not_found;
}
}

#include "cli/machine/host.hpp"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/klog.h>
#include <sys/utsname.h>

#include <chrono>
#include <fstream>

#include "analyzers/hardware.hpp"
#include "analyzers/text.hpp"
#include "cli/sources/nvml.hpp"

namespace cudiag {
namespace {

constexpr const char* root_variable = "CUDIAG_SYSTEM_ROOT";

bool has(const fs::path& path) { return access(system_path(path).c_str(), F_OK) == 0; }

std::string text_of_file(const fs::path& file) {
    std::ifstream stream(file);
    std::string text;
    std::getline(stream, text, '\0');
    return text;
}

std::string container_kind() {
    if (has("/.singularity.d")) return "apptainer";
    if (has("/var/run/secrets/kubernetes.io")) return "kubernetes";
    if (has("/run/.containerenv")) return "podman";
    return has("/.dockerenv") ? "docker" : "";
}

std::string module_version() {
    static const RE2 number(R"((?m)(?:^| )(\d{3}\.\d+(?:\.\d+)?)\b)", RE2::Latin1);
    std::string version;
    for (const char* file : {"/proc/driver/nvidia/version", "/sys/module/nvidia/version"}) {
        if (RE2::PartialMatch(text_of_file(system_path(file)), number, &version)) break;
    }
    return version;
}

void count_pci_devices(Host& host) {
    constexpr std::string_view nvidia = "0x10de", display = "0x03", bridge = "0x0680";
    if (!has("/sys/bus/pci/devices")) return;
    host.pci_gpus = 0;
    for (const fs::path& device : entries_of(system_path("/sys/bus/pci/devices"))) {
        if (!text_of_file(device / "vendor").starts_with(nvidia)) continue;
        const std::string kind = text_of_file(device / "class");
        if (kind.starts_with(display)) ++*host.pci_gpus;
        if (kind.starts_with(bridge)) ++host.switches;
    }
}

// The lines of /dev/kmsg are "PRIORITY,NUMBER,MICROSECONDS,FLAGS;TEXT", and syslog()'s "<PRIORITY>[SECONDS] TEXT".
std::optional<std::string> kernel_log() {
    constexpr std::size_t most_bytes = 64 << 20;
    constexpr int read_all = 3, buffer_size = 10;
    std::string log;
    const Descriptor file(open(system_path("/dev/kmsg").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    for (std::array<char, 8192> part{}; file.is_open() && log.size() < most_bytes;) {
        const ssize_t count = read(file.get(), part.data(), part.size());
        if (count < 0 && (errno == EPIPE || errno == EINTR)) continue;  // EPIPE: old lines were overwritten meanwhile
        if (count <= 0) break;
        log.append(part.data(), static_cast<std::size_t>(count));
    }
    if (file.is_open()) return log;
    const int size = variable(root_variable).empty() ? klogctl(buffer_size, nullptr, 0) : -1;
    if (size <= 0) return std::nullopt;
    log.resize(static_cast<std::size_t>(size));
    log.resize(static_cast<std::size_t>(std::max(0, klogctl(read_all, log.data(), size))));
    return log;
}

// Nothing for a line that a process wrote, and not the kernel.
std::optional<std::int64_t> milliseconds_since_boot(const std::string& line) {
    static const RE2 of_device(R"(^[0-7],\d+,(\d{1,17}),)", RE2::Latin1);
    static const RE2 of_call(R"(^<[0-7]>\[ *(\d{1,11})\.(\d{3}))", RE2::Latin1);
    std::int64_t whole = 0;
    std::int64_t part = 0;
    if (RE2::PartialMatch(line, of_device, &whole)) return whole / 1000;
    return RE2::PartialMatch(line, of_call, &whole, &part) ? std::optional(whole * 1000 + part) : std::nullopt;
}

template <typename Clock>
std::int64_t now_ms() {
    return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now().time_since_epoch()).count();
}

}  // namespace

fs::path system_path(const fs::path& path) { return variable(root_variable) + path.string(); }

Host read_host() {
    Host host{.container = container_kind(), .module_version = module_version()};
    // WSL and Jetson reach their GPUs by other means.
    if (has("/dev/dxg") || has("/dev/nvgpu") || has("/dev/nvhost-gpu")) return host;
    count_pci_devices(host);
    const std::string modules = "\n" + text_of_file(system_path("/proc/modules"));
    if (contains(modules, "\nnvidia ")) host.has_uvm_module = contains(modules, "\nnvidia_uvm ");
    for (const char* device : {"/dev/nvidiactl", "/dev/nvidia-uvm"}) {
        if (!has(device)) {
            host.missing_devices.emplace_back(device);
        } else if (access(system_path(device).c_str(), R_OK | W_OK) != 0) {
            host.denied_devices.emplace_back(device);
        }
    }
    host.suspends = static_cast<int>(
        parse_integer(trim(text_of_file(system_path("/sys/power/suspend_stats/success")))).value_or(0));
    return host;
}

std::optional<std::vector<Xid>> read_xids(std::int64_t since_epoch_ms) {
    constexpr std::int64_t clock_error_ms = 2000;
    constexpr std::size_t most_xids = 1000;
    const auto log = kernel_log();
    if (!log) return std::nullopt;
    std::vector<Xid> xids;
    for (const std::string& line : split(*log, '\n')) {
        auto xid = parse_xid(line);
        const auto time = xid ? milliseconds_since_boot(line) : std::nullopt;
        if (!xid || !time || xids.size() == most_xids) continue;
        const std::int64_t age = now_ms<std::chrono::steady_clock>() - *time;
        if (!shares_host_process_ids()) xid->pid = 0;
        xid->seconds_ago = std::max<std::int64_t>(age, 0) / 1000;
        if (now_ms<std::chrono::system_clock>() - age + clock_error_ms >= since_epoch_ms) xids.push_back(*xid);
    }
    return xids;
}

std::string host_name() {
    utsname system{};
    return uname(&system) == 0 ? system.nodename : "";
}

std::string platform_name() {
    utsname system{};
    return uname(&system) == 0 ? system.machine : "";
}

}  // namespace cudiag

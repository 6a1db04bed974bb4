#include "sources/machine/host.hpp"

#include <re2/re2.h>
#include <sys/klog.h>

#include <array>

#include "support/system/self.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr const char* root_variable = "CUDIAG_SYSTEM_ROOT";

bool has(const fs::path& path) { return access(system_path(path).c_str(), F_OK) == 0; }

std::string container_kind() {
    if (has("/.singularity.d")) return "apptainer";
    if (has("/var/run/secrets/kubernetes.io")) return "kubernetes";
    if (has("/run/.containerenv")) return "podman";
    return has("/.dockerenv") ? "docker" : "";
}

std::string module_version() {
    static const Pattern number(R"((?m)(?:^| )(\d{3}\.\d+(?:\.\d+)?)\b)");
    const std::string version = number.capture_in(start_of_file(system_path("/proc/driver/nvidia/version")));
    return version.empty() ? number.capture_in(start_of_file(system_path("/sys/module/nvidia/version"))) : version;
}

void count_pci_devices(Host& host) {
    constexpr std::string_view nvidia = "0x10de", display = "0x03", bridge = "0x0680";
    if (!has("/sys/bus/pci/devices")) return;
    host.pci_gpus = 0;
    for (const fs::path& device : entries_of(system_path("/sys/bus/pci/devices"))) {
        if (!start_of_file(device / "vendor").starts_with(nvidia)) continue;
        const std::string kind = start_of_file(device / "class");
        if (kind.starts_with(bridge)) ++host.switches;
        if (!kind.starts_with(display)) continue;
        ++*host.pci_gpus;
        std::error_code ignored;
        const std::string driver = fs::read_symlink(device / "driver", ignored).filename();
        if (contains_any(driver, {"vfio", "stub", "pciback"})) {
            host.passed_through.push_back(device.stem());
        } else if (start_of_file(device / "config", 2) == "\xff\xff" &&
                   !contains(start_of_file(device / "power_state"), "D3")) {
            host.silent.push_back(device.stem());  // `vendor` is what the kernel read at boot
        }
    }
}

// The lines of /dev/kmsg are "PRIORITY,NUMBER,MICROSECONDS,FLAGS;TEXT", and syslog()'s "<PRIORITY>[SECONDS] TEXT".
std::optional<std::string> kernel_log() {
    constexpr std::size_t most_bytes = 64 << 20;
    constexpr int read_all = 3, buffer_size = 10;
    std::string log;
    const Descriptor file = open_to_read(system_path("/dev/kmsg"));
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

}  // namespace

fs::path system_path(const fs::path& path) { return variable(root_variable) + path.string(); }

Host read_host() {
    Host host{.container = container_kind(), .module_version = module_version()};
    // WSL and Jetson reach their GPUs by other means.
    if (has("/dev/dxg") || has("/dev/nvgpu") || has("/dev/nvhost-gpu")) return host;
    count_pci_devices(host);
    const std::string modules = "\n" + start_of_file(system_path("/proc/modules"));
    if (contains(modules, "\nnvidia ")) host.has_uvm_module = contains(modules, "\nnvidia_uvm ");
    for (const char* device : {"/dev/nvidiactl", "/dev/nvidia-uvm"}) {
        if (!has(device)) {
            host.missing_devices.emplace_back(device);
        } else if (access(system_path(device).c_str(), R_OK | W_OK) != 0) {
            host.denied_devices.emplace_back(device);
        }
    }
    host.suspends = small_number(trim(start_of_file(system_path("/sys/power/suspend_stats/success"))));
    return host;
}

bool shares_host_process_ids() {
    constexpr std::string_view first_namespace = "pid:[4026531836]";  // the kernel's PROC_PID_INIT_INO
    std::error_code error;
    const fs::path own = fs::read_symlink(system_path("/proc/self/ns/pid"), error);
    return error || own == first_namespace;
}

std::optional<Xid> parse_xid(const std::string& line) {
    static const RE2 form(R"(((?:NVRM: |nvidia-nvswitch\d*: S)Xid \((?:PCI:)?([^ .)]*).*?\): (\d{1,9})(.*)))",
                          RE2::Latin1);
    static const RE2 process(R"(pid=(\d{1,9}))", RE2::Latin1);
    Xid xid;
    std::string rest;
    if (!RE2::PartialMatch(line, form, &xid.line, &xid.bus, &xid.code, &rest) || xid.code == 0) return std::nullopt;
    RE2::PartialMatch(rest, process, &xid.pid);
    xid.is_of_switch = !xid.line.starts_with("NVRM");
    xid.bus = lowered(xid.bus);
    xid.line = std::string(trim(xid.line));
    return xid;
}

std::optional<std::vector<Xid>> read_xids(std::int64_t since_epoch_ms) {
    constexpr std::int64_t clock_error_ms = 2000;
    constexpr std::size_t most_xids = 10'000, most_alike = 100;
    const auto log = kernel_log();
    if (!log) return std::nullopt;
    std::vector<Xid> xids;
    std::map<std::pair<std::string, int>, std::size_t> counts;
    for (const std::string& line : split(*log, '\n')) {
        if (contains(line, "NVRM: loading NVIDIA") && milliseconds_since_boot(line)) {
            for (Xid& earlier : xids) earlier.precedes_driver_load = true;
        }
        auto xid = parse_xid(line);
        const auto time = xid ? milliseconds_since_boot(line) : std::nullopt;
        // A flood of one code must not hide a later one.
        if (!xid || !time || ++counts[{xid->bus, xid->code}] > most_alike || xids.size() == most_xids) continue;
        const std::int64_t age = monotonic_ms() - *time;
        if (!shares_host_process_ids()) xid->pid = 0;
        xid->seconds_ago = std::max<std::int64_t>(age, 0) / 1000;
        if (epoch_ms() - age + clock_error_ms >= since_epoch_ms) xids.push_back(*xid);
    }
    return xids;
}

}  // namespace cudiag

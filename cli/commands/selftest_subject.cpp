// The program under test: what `cudiag selftest` has its child processes do on the GPU.
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "cli/commands/command.hpp"
#include "cli/selftest/kernels.hpp"
#include "names/versions.hpp"
#include "report/json/json.hpp"
#include "sources/machine/host.hpp"
#include "sources/machine/nvml.hpp"
#include "support/system/terminal.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Word = std::uint64_t;  // a handle, or an address on the GPU

class SubjectGpu {
public:
    SubjectGpu() : driver_(dlopen("libcuda.so.1", RTLD_NOW)) {
        if (driver_ == nullptr) throw UserError("NVIDIA's driver library, libcuda.so.1, cannot be loaded");
        call("cuInit", 0U);
        call("cuDeviceGet", &device_, 0);
        Word context = 0;
        call("cuDevicePrimaryCtxRetain", &context, device_);
        call("cuCtxSetCurrent", context);
        call("cuModuleLoadData", &module_, selftest_ptx);
        launch_ = reinterpret_cast<decltype(launch_)>(function("cuLaunchKernel"));
    }

    template <typename... Arguments>
    int attempt(const char* name, Arguments... arguments) const {
        return reinterpret_cast<int (*)(Arguments...)>(function(name))(arguments...);
    }

    template <typename... Arguments>
    void call(const char* name, Arguments... arguments) const {
        check(name, attempt(name, arguments...));
    }

    // Nothing if the driver does not know it.
    std::optional<int> attribute(int which) const {
        int value = 0;
        return attempt("cuDeviceGetAttribute", &value, which, device_) == 0 ? std::optional(value) : std::nullopt;
    }

    std::string name() const {
        std::array<char, 256> text{};
        call("cuDeviceGetName", text.data(), static_cast<int>(text.size() - 1), device_);
        return text.data();
    }

    Word kernel(const std::string& name) const {
        Word found = 0;
        call("cuModuleGetFunction", &found, module_, ("selftest_" + name).c_str());
        return found;
    }

    void launch(Word kernel, Word argument, int times = 1) const {
        void* arguments = &argument;
        for (; times > 0; --times)
            check("cuLaunchKernel", launch_(kernel, 1, 1, 1, 1, 1, 1, 0, 0, &arguments, nullptr));
    }

    void wait() const { call("cuCtxSynchronize"); }

private:
    void* function(const char* name) const {
        void* found = dlsym(driver_, name);
        if (found == nullptr) throw UserError(fmt::format("the driver has no {}", name));
        return found;
    }

    void check(const char* name, int status) const {
        if (status == 0) return;
        const char* text = nullptr;
        attempt("cuGetErrorName", status, &text);
        throw UserError(fmt::format("{} failed with {} ({})", name, text != nullptr ? text : "an error", status));
    }

    void* driver_;
    int device_ = 0;
    Word module_ = 0;
    int (*launch_)(Word, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Word, void**,
                   void**) = nullptr;
};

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
        if (start_of_file(process / "comm").starts_with(mps_programs))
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

// Why no fault may be planted, or nothing: under MPS one client's fault ends the work of all. `uses_mps` is the
// driver's word, which those up to r535 cannot give. The caller must hold a context, so that under MPS there is a
// server and a client to be seen.
std::string obstacle_to_faults(std::optional<int> uses_mps) {
    constexpr std::string_view harm = "shared through MPS, where a planted fault would end other programs too";
    if (uses_mps) return *uses_mps != 0 ? fmt::format("this GPU is {}", harm) : "";
    const std::string reason = reason_to_suspect_mps();
    if (reason.empty()) return "";
    return fmt::format(
        "this GPU may be {}: the driver is too old to say, and {}. Use a machine without MPS, or "
        "a driver from r545 on",
        harm, reason);
}

TestedGpu describe(const SubjectGpu& gpu) {
    enum : int { major = 75, minor = 76, uses_mps = 133 };  // of CUdevice_attribute
    int version = 0;
    gpu.call("cuDriverGetVersion", &version);
    return {.name = gpu.name(),
            .arch = fmt::format("sm_{}{}", gpu.attribute(major).value_or(0), gpu.attribute(minor).value_or(0)),
            .cuda = cuda_version(version),
            .obstacle = obstacle_to_faults(gpu.attribute(uses_mps))};
}

double microseconds_a_launch(const SubjectGpu& gpu, Word kernel, Word argument, int launches) {
    std::array<double, 5> rounds{};
    for (double& round : rounds) {
        const auto start = std::chrono::steady_clock::now();
        gpu.launch(kernel, argument, launches);
        gpu.wait();
        round = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches;
    }
    std::ranges::sort(rounds);
    return rounds[rounds.size() / 2];
}

void make_fault(const SubjectGpu& gpu, const std::string& kernel) {
    constexpr Word bad_argument = 0x100;  // not zero, and no address of memory
    constexpr Word time_to_queue_the_rest = 50'000'000;
    constexpr int bystanders = 100;
    const Word empty = gpu.kernel("empty");
    const Word busy = gpu.kernel("busy");
    const Word culprit = gpu.kernel(kernel);
    gpu.launch(empty, 0, bystanders);
    gpu.launch(busy, time_to_queue_the_rest);
    gpu.launch(culprit, bad_argument);
    gpu.launch(empty, 0, bystanders);
    gpu.wait();
}

std::string task;

// "describe" and "time" print one JSON object; "assert" and "store" make a fault in the kernel selftest_TASK.
int run_task() {
    constexpr unsigned patience_seconds = 60;
    alarm(patience_seconds);
    const SubjectGpu gpu;
    if (task == "describe") {
        print(to_json(describe(gpu)));
    } else if (task == "time") {
        print(to_json(LaunchTimes{.empty = microseconds_a_launch(gpu, gpu.kernel("empty"), 0, 2000),
                                  .busy = microseconds_a_launch(gpu, gpu.kernel("busy"), 100'000, 200)}));
    } else {
        make_fault(gpu, task);
    }
    return 0;
}

}  // namespace

Command selftest_subject_subcommand() {
    return {
        .name = "selftest-subject",
        .options = {{"TASK", "", &task, {"describe", "time", "assert", "store"}}},
        .run = run_task,
    };
}

}  // namespace cudiag

#include "cli/selftest/subject.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <chrono>
#include <nlohmann/json.hpp>

#include "cli/selftest/kernels.hpp"
#include "cli/selftest/sharing.hpp"
#include "cli/system.hpp"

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

nlohmann::json describe(const SubjectGpu& gpu) {
    enum : int { major = 75, minor = 76, uses_mps = 133 };  // of CUdevice_attribute
    const std::optional<int> mps = gpu.attribute(uses_mps);
    int version = 0;
    gpu.call("cuDriverGetVersion", &version);
    return {{"name", gpu.name()},
            {"arch", fmt::format("sm_{}{}", gpu.attribute(major).value_or(0), gpu.attribute(minor).value_or(0))},
            {"cuda", fmt::format("{}.{}", version / 1000, version % 1000 / 10)},
            {"obstacle", obstacle_to_faults(mps ? std::optional(*mps != 0) : std::nullopt)}};
}

double microseconds_a_launch(const SubjectGpu& gpu, Word kernel, Word argument, int launches) {
    std::array<double, 5> rounds{};
    for (double& round : rounds) {
        const auto start = std::chrono::steady_clock::now();
        gpu.launch(kernel, argument, launches);
        gpu.wait();
        round = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches;
    }
    std::sort(rounds.begin(), rounds.end());
    return rounds[rounds.size() / 2];
}

void make_fault(const SubjectGpu& gpu, const std::string& task) {
    constexpr Word bad_argument = 0x100;  // not zero, and no address of memory
    constexpr Word time_to_queue_the_rest = 50'000'000;
    constexpr int bystanders = 100;
    const Word empty = gpu.kernel("empty");
    const Word busy = gpu.kernel("busy");
    const Word culprit = gpu.kernel(task);
    gpu.launch(empty, 0, bystanders);
    gpu.launch(busy, time_to_queue_the_rest);
    gpu.launch(culprit, bad_argument);
    gpu.launch(empty, 0, bystanders);
    gpu.wait();
}

}  // namespace

void run_selftest_subject(const std::string& task) {
    constexpr unsigned patience_seconds = 60;
    alarm(patience_seconds);
    const SubjectGpu gpu;
    if (task == "describe") {
        fmt::print("{}\n", describe(gpu).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    } else if (task == "time") {
        const nlohmann::json times{{"empty", microseconds_a_launch(gpu, gpu.kernel("empty"), 0, 2000)},
                                   {"busy", microseconds_a_launch(gpu, gpu.kernel("busy"), 100'000, 200)}};
        fmt::print("{}\n", times.dump());
    } else {
        make_fault(gpu, task);
    }
}

}  // namespace cudiag

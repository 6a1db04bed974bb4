#include "sources/machine/driver_probe.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <link.h>

#include "names/statuses.hpp"

namespace cudiag {
namespace {

constexpr int major_attribute = 75, minor_attribute = 76;
constexpr int most_gpus = 64;

void describe_gpu(const Teller& teller, void* driver, int ordinal) {
    constexpr int longest_name = 255;
    std::array<char, longest_name + 1> name{};
    std::array<std::uint8_t, 16> uuid{};
    int device = ordinal;
    int major = 0;
    int minor = 0;
    teller.call(driver, "cuDeviceGet", &device, ordinal);
    teller.call(driver, "cuDeviceGetName", name.data(), longest_name, device);
    teller.call(driver, "cuDeviceGetAttribute", &major, major_attribute, device);
    teller.call(driver, "cuDeviceGetAttribute", &minor, minor_attribute, device);
    teller.call(driver, "cuDeviceGetUuid", uuid.data(), device);
    const std::string gpu = fmt::format("{}.", ordinal);
    teller.tell(gpu + "name", name.data());
    teller.tell(gpu + "uuid", uuid_text(uuid));
    teller.tell(gpu + "arch", major * 10 + minor);
}

}  // namespace

std::string uuid_text(const std::array<std::uint8_t, 16>& bytes) {
    const std::string digits = fmt::format("{:02x}", fmt::join(bytes, ""));
    return fmt::format("GPU-{}-{}-{}-{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(12, 4),
                       digits.substr(16, 4), digits.substr(20));
}

void ask_driver(const Teller& teller) {
    void* driver = teller.open("libcuda.so.1");
    if (driver == nullptr) return;
    link_map* file = nullptr;
    teller.tell("path", dlinfo(driver, RTLD_DI_LINKMAP, &file) == 0 ? file->l_name : "libcuda.so.1");
    if (int version = 0; teller.call(driver, "cuDriverGetVersion", &version) == 0) teller.tell("version", version);
    int count = 0;
    int status = teller.call(driver, "cuInit", 0U);
    if (status == 0) status = teller.call(driver, "cuDeviceGetCount", &count);
    if (status == Teller::absent) {
        teller.tell("load_error", "the file lacks the driver's functions");
    } else if (status != 0 || count <= 0) {
        teller.tell("status", status != 0 ? status : status::no_device);
    } else {
        count = std::min(count, most_gpus);
        for (int ordinal = 0; ordinal < count; ++ordinal) describe_gpu(teller, driver, ordinal);
        teller.tell("gpus", count);
    }
}

void read_driver_answers(const Answers& answers, Evidence& evidence) {
    Machine& machine = evidence.machine;
    machine.driver_path = answers.text("path");
    machine.driver_version = answers.number("version").value_or(0);
    if (const auto status = answers.number("status")) {
        evidence.failures.push_back({.function = answers.step,
                                     .status = status_of(Library::driver, *status),
                                     .visible_devices = evidence.visible_devices.at_init});
    }
    if (answers.number("gpus")) machine.visible.emplace();
    for (int ordinal = 0; ordinal < answers.number("gpus"); ++ordinal) {
        const std::string gpu = fmt::format("{}.", ordinal);
        machine.visible->push_back(
            {answers.text(gpu + "name"), answers.text(gpu + "uuid"), answers.number(gpu + "arch").value_or(0)});
    }
}

}  // namespace cudiag

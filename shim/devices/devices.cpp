#include "devices/devices.hpp"

#include <cstdlib>

#include "devices/first_init.hpp"
#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

std::atomic<bool> are_recorded;

record::Device describe(const DriverApi& driver, int ordinal) {
    record::Device described{};
    int device = 0;
    std::array<char, 256> name{};
    if (driver.device(&device, ordinal) != 0) return described;
    driver.device_name(name.data(), name.size() - 1, device);
    driver.device_attribute(&described.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver.device_attribute(&described.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    driver.device_uuid(described.uuid.data(), device);
    driver.device_attribute(&described.uses_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device);  // not known before r545
    discard_driver_log();
    described.name = failure_arena().text(name.data());
    return described;
}

}  // namespace

void on_init(Call& call) {
    record::Header& header = the_record().header;
    if (load(header.visible_devices_at_init) == 0) {  // the driver reads the variable once
        store(header.visible_devices_at_init, intern_visible_devices(std::getenv("CUDA_VISIBLE_DEVICES")));
        record_driver_identity();
        listen_to_driver_log();
    }
    if (!call.forward()) return;
    remember_init_site();
    record_devices();
}

void record_devices() {
    if (are_recorded) return;
    record_ancestors_init_site();
    const DriverApi* driver = driver_api();
    int count = 0;
    if (driver == nullptr || driver->device_count(&count) != 0 || are_recorded.exchange(true)) return;
    record::Record& record = the_record();
    for (std::size_t ordinal = 0; ordinal < std::min(record.devices.size(), static_cast<std::size_t>(count));
         ++ordinal) {
        record.devices[ordinal] = describe(*driver, static_cast<int>(ordinal));
    }
    store(record.header.device_count, count);
}

void reset_devices_after_fork() { are_recorded = false; }

}  // namespace cudiag::shim

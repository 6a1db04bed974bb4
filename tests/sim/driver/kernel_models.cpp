#include "driver/kernel_models.hpp"

#include <atomic>

#include "driver/data_checks.hpp"
#include "driver/limits.hpp"
#include "driver/memory.hpp"

namespace sim {
namespace {

// From a list of KERNEL[:MS].
std::optional<Clock::duration> planted_time(const char* list, const std::string& name) {
    std::optional<Clock::duration> found;
    for (const std::string& entry : split(setting(list), ',')) {
        const auto parts = split(entry, ':');
        if (name.find(parts.at(0)) != std::string::npos)
            found = std::chrono::milliseconds(parts.size() > 1 ? std::stol(parts[1]) : 0);
    }
    return found;
}

}  // namespace

Behaviour::Behaviour(const std::string& name)
    : faults_(PlantedFaults::in_kernel(name)),
      model_(model_of(name)),
      usual_duration_(std::chrono::microseconds(10 + std::hash<std::string>()(name) % 20)),
      planted_duration_(planted_time("DURATIONS", name)),
      spin_patience_(planted_time("SPINS", name)) {}

Operation Behaviour::operation(KernelCall call, std::uint64_t blocks) const {
    const std::chrono::microseconds for_waves(std::min<std::uint64_t>(blocks / limits::multiprocessors, 60));
    Operation operation{.duration = planted_duration_.value_or(usual_duration_ + for_waves), .holds_queue = true};
    if (spin_patience_) {  // until the int that its first argument points to is set
        operation.patience = *spin_patience_;
        operation.may_finish = [flag = call.pointer(0)] {
            return std::atomic_ref(*static_cast<int*>(host_view(flag, sizeof(int)))).load() != 0;
        };
    }
    operation.run = [this, call = std::move(call)] {
        if (Fault planted = faults_.next(); planted.status != CUDA_SUCCESS) return planted;
        Fault fault = model_ != nullptr ? model_(call) : Fault{};
        distrust_outputs(call);
        return fault;
    };
    return operation;
}

}  // namespace sim

// What a launch does. Kernels do not run: a few that assert on their data have models, and faults,
// durations and spinning are planted by name.
#pragma once

#include <cstring>

#include "driver/image.hpp"
#include "driver/planted.hpp"

namespace sim {

struct KernelCall {
    std::string_view name;
    std::vector<Parameter> parameters;
    std::vector<std::byte> arguments;
    unsigned blocks;

    // An int or a long, by its size.
    std::int64_t number(std::size_t index) const {
        const Parameter& parameter = parameters.at(index);
        return parameter.size == sizeof(int) ? at<int>(parameter.offset) : at<std::int64_t>(parameter.offset);
    }
    CUdeviceptr pointer(std::size_t index) const { return at<CUdeviceptr>(parameters.at(index).offset); }

    template <typename T>
    T structure(std::size_t index) const {
        require(sizeof(T) <= parameters.at(index).size, CUDA_ERROR_NOT_SUPPORTED, "the model does not fit this kernel");
        return at<T>(parameters.at(index).offset);
    }

    template <typename T>
    T at(std::size_t offset) const {
        T value;
        std::memcpy(&value, &arguments.at(offset), sizeof value);
        return value;
    }
};

// What is to happen at each launch of the kernel with this name. It must outlive its operations.
class Behaviour {
public:
    explicit Behaviour(const std::string& name);
    Operation operation(KernelCall call, std::uint64_t blocks) const;

private:
    PlantedFaults faults_;
    Fault (*model_)(const KernelCall&) = nullptr;
    Clock::duration usual_duration_;
    std::optional<Clock::duration> planted_duration_;
    std::optional<Clock::duration> spin_patience_;  // zero for no end
};

}  // namespace sim

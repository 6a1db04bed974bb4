#include "driver/kernel_models.hpp"

#include "driver/data_checks.hpp"
#include "driver/memory.hpp"

namespace sim {
struct Behaviour::Planted {
    CUresult status;
    std::string kernel;
    long runs_left;

    // KIND@KERNEL[:NTH], separated by commas.
    static std::deque<Planted>& all() {
        static auto& planted = *[] {
            const std::map<std::string, CUresult> kinds{{"illegal-address", CUDA_ERROR_ILLEGAL_ADDRESS},
                                                        {"assert", CUDA_ERROR_ASSERT},
                                                        {"misaligned-address", CUDA_ERROR_MISALIGNED_ADDRESS},
                                                        {"timeout", CUDA_ERROR_LAUNCH_TIMEOUT},
                                                        {"illegal-instruction", CUDA_ERROR_ILLEGAL_INSTRUCTION},
                                                        {"ecc", CUDA_ERROR_ECC_UNCORRECTABLE},
                                                        {"launch-failure", CUDA_ERROR_LAUNCH_FAILED}};
            auto* list = new std::deque<Planted>;
            for (const std::string& entry : split(setting("FAULTS"), ',')) {
                const auto target = split(split(entry, '@').at(1), ':');
                list->push_back(
                    {kinds.at(split(entry, '@')[0]), target.at(0), target.size() > 1 ? std::stol(target[1]) : 1});
            }
            return list;
        }();
        return planted;
    }
};

Behaviour::Behaviour(const std::string& name) : model_(model_of(name)) {
    const auto is_named = [&](std::string_view part) { return name.find(part) != std::string::npos; };
    for (Planted& planted : Planted::all()) {
        if (is_named(planted.kernel)) faults_.push_back(&planted);
    }
    for (const std::string& entry : split(setting("DURATIONS"), ',')) {
        const auto parts = split(entry, ':');
        if (is_named(parts.at(0))) duration_ = std::chrono::milliseconds(std::stol(parts.at(1)));
    }
    spins_ = std::ranges::any_of(split(setting("SPINS"), ','), is_named);
}

Operation Behaviour::operation(KernelCall call) const {
    Operation operation{.duration = duration_};
    if (spins_) {  // until the int that its first argument points to is set
        operation.may_finish = [flag = call.pointer(0)] {
            return std::atomic_ref(*static_cast<int*>(host_view(flag, sizeof(int)))).load() != 0;
        };
    }
    operation.run = [faults = faults_, model = model_, call = std::move(call)] {
        for (Planted* planted : faults) {
            if (--planted->runs_left != 0) continue;
            const std::string text = assertion_line("kernel.cu:1: " + planted->kernel, 0, "planted");
            return Fault{planted->status, planted->status == CUDA_ERROR_ASSERT ? text : ""};
        }
        Fault fault = model != nullptr ? model(call) : Fault{};
        distrust_outputs(call);
        return fault;
    };
    return operation;
}

}  // namespace sim

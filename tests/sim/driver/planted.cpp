#include "driver/planted.hpp"

#include "driver/data_checks.hpp"

namespace sim {

struct PlantedFaults::Entry {
    CUresult status;
    std::string target;
    long runs_left;

    bool is_activity() const { return target == "memcpy" || target == "memset" || target == "neighbour"; }

    // KIND@TARGET[:NTH], separated by commas.
    static std::deque<Entry>& all() {
        static auto& planted = *[] {
            const std::map<std::string, CUresult> kinds{{"illegal-address", CUDA_ERROR_ILLEGAL_ADDRESS},
                                                        {"assert", CUDA_ERROR_ASSERT},
                                                        {"misaligned-address", CUDA_ERROR_MISALIGNED_ADDRESS},
                                                        {"timeout", CUDA_ERROR_LAUNCH_TIMEOUT},
                                                        {"illegal-instruction", CUDA_ERROR_ILLEGAL_INSTRUCTION},
                                                        {"ecc", CUDA_ERROR_ECC_UNCORRECTABLE},
                                                        {"launch-failure", CUDA_ERROR_LAUNCH_FAILED}};
            auto* list = new std::deque<Entry>;
            for (const std::string& entry : split(setting("FAULTS"), ',')) {
                const auto where = split(split(entry, '@').at(1), ':');
                list->push_back(
                    {kinds.at(split(entry, '@')[0]), where.at(0), where.size() > 1 ? std::stol(where[1]) : 1});
            }
            return list;
        }();
        return planted;
    }
};

PlantedFaults PlantedFaults::in_kernel(std::string_view mangled_name) {
    PlantedFaults found;
    for (Entry& entry : Entry::all()) {
        if (!entry.is_activity() && mangled_name.find(entry.target) != std::string_view::npos)
            found.entries_.push_back(&entry);
    }
    return found;
}

PlantedFaults PlantedFaults::in(std::string_view activity) {
    PlantedFaults found;
    for (Entry& entry : Entry::all()) {
        if (entry.target == activity) found.entries_.push_back(&entry);
    }
    return found;
}

Fault PlantedFaults::count_run() const {
    for (Entry* entry : entries_) {
        if (--entry->runs_left != 0) continue;
        const bool has_text = entry->status == CUDA_ERROR_ASSERT && !entry->is_activity();
        return {entry->status, has_text ? assertion_line("kernel.cu:1: " + entry->target, 0, "planted") : ""};
    }
    return {};
}

}  // namespace sim

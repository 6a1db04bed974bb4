// The faults that --fault asks for.
#pragma once

#include <string_view>

#include "driver/machine.hpp"

namespace sim {

class PlantedFaults {
public:
    static PlantedFaults in_kernel(std::string_view mangled_name);

    // "memcpy", "memset" or "neighbour", which name no kernel.
    static PlantedFaults in(std::string_view activity);

    // Counts one more run.
    Fault next() const { return entries_.empty() ? Fault{} : count_run(); }

private:
    struct Entry;

    Fault count_run() const;

    std::vector<Entry*> entries_;
};

}  // namespace sim

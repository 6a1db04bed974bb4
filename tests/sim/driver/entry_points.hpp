#pragma once

#include <string_view>
#include <vector>

namespace sim {

struct EntryPoint {
    std::string_view name;
    int since;
    void* legacy;
    void* per_thread;
};

// Generated, in order of name and then version.
const std::vector<EntryPoint>& entry_points();

}  // namespace sim

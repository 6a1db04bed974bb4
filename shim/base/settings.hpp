// What the process was started with, kept because programs change their environment and folder.
#pragma once

#include <array>
#include <climits>
#include <cstdint>

#include "cudiag/api.hpp"

namespace cudiag::shim {

struct Settings {
    using Path = std::array<char, PATH_MAX>;

    Mode mode;
    bool unknown_mode;
    bool use_cupti;
    bool use_dumps;
    bool keep_record;
    bool use_companion;
    bool has_spool;
    bool has_visible_devices;
    std::int64_t deadline_microseconds, stall_ms;
    std::uint64_t scan_bytes, marker_period;
    std::int64_t started_ms;
    std::array<char, 1024> visible_devices;
    Path working_folder, report_folder, temporary_folder, run_marker;
};

const Settings& settings();

// As the environment is now; 0 if the variable holds none.
long number_in_variable(const char* name);

}  // namespace cudiag::shim

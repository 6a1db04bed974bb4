// A Report, and what other commands print, to and from JSON. members.hpp names the members.
#pragma once

#include <string>
#include <string_view>

#include "cudiag/history.hpp"
#include "cudiag/report.hpp"

namespace cudiag {

enum class Layout : std::uint8_t { indented, compact };

// Bytes that are not UTF-8 become U+FFFD, and whatever a terminal might obey is escaped.
std::string to_json(const Report& report, Layout layout = Layout::indented);

// Throws UserError with the reason if the text is no report, is of a newer format, or is damaged where it says what
// failed. Any other member of the wrong type is passed over.
Report report_from_json(std::string_view text);

std::string to_json(const History& history);

// One line. Nothing if the text is no JSON object.
std::string to_json(const Stay& stay);
std::optional<Stay> stay_from_json(std::string_view text);

// What `cudiag archs` prints.
struct ArchListing {
    struct Error {
        std::string path, error;
    };

    std::vector<ListedBinary> binaries;
    std::vector<Error> errors;
};

std::string to_json(const ArchListing& listing);

// What the child processes of `cudiag selftest` print. scripts/gpu-check reads it too.
struct TestedGpu {
    std::string name, arch, cuda;
    std::string obstacle;  // why no fault may be made on it
};

// Microseconds a launch, of each kernel.
struct LaunchTimes {
    double empty = 0, busy = 0;
};

// One line.
std::string to_json(const TestedGpu& gpu);
std::string to_json(const LaunchTimes& times);

// Nothing if the text is no JSON object.
std::optional<TestedGpu> tested_gpu_from_json(std::string_view text);
std::optional<LaunchTimes> launch_times_from_json(std::string_view text);

}  // namespace cudiag

// CUDA's versions, which count as its headers do, and the drivers that run them.
#pragma once

#include <optional>
#include <string>

namespace cudiag {

constexpr int newest_cuda_major = 13;

std::string cuda_version(int version);  // "12.2" for 12020
// From "12.2", "12.2.140" or "12020"; 0 for any other text.
int parse_cuda_version(const std::string& text);

// Whether a driver that stops at CUDA `driver_version` is known not to run programs of this major version.
constexpr bool is_too_old_for(int driver_version, int major) {
    return driver_version != 0 && driver_version / 1000 < major;
}

// The first release of the driver that runs this major version: 525 for 12.
std::optional<int> oldest_driver_for(int major);

}  // namespace cudiag

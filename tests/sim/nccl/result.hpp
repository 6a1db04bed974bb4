#pragma once

#include <array>
#include <cstdio>
#include <string>

namespace sim::nccl {

enum Result {
    success = 0,
    unhandled_cuda_error = 1,
    system_error = 2,
    invalid_argument = 4,
    invalid_usage = 5,
    remote_error = 6,
};

// The text of ncclGetLastError().
inline std::array<char, 512> last_warning;

inline Result warn(Result result, const std::string& text) {
    std::snprintf(last_warning.data(), last_warning.size(), "%s", text.c_str());
    return result;
}

inline Result cuda_failure() { return warn(unhandled_cuda_error, "Cuda failure"); }

}  // namespace sim::nccl

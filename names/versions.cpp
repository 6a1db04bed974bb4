#include "names/versions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/text/text.hpp"

namespace cudiag {

std::string cuda_version(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

int parse_cuda_version(const std::string& text) {
    const std::vector<std::string> parts = split(text, '.');
    return parts.size() < 2 ? small_number(text)
                            : std::min(small_number(parts[0]), 99) * 1000 + small_number(parts[1]) % 100 * 10;
}

std::optional<int> oldest_driver_for(int major) {
    constexpr std::array newest_first{580, 525, 450};
    const auto age = static_cast<std::size_t>(newest_cuda_major - major);
    return age < newest_first.size() ? std::optional(newest_first[age]) : std::nullopt;
}

}  // namespace cudiag

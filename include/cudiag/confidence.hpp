// How sure a diagnosis is.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cudiag {

enum class Confidence : std::uint8_t { certain, likely, possible };
constexpr auto confidence_names = std::to_array<std::string_view>({"certain", "likely", "possible"});

}  // namespace cudiag

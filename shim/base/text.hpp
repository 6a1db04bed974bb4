// Text without allocation.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

namespace cudiag::shim {

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

inline bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

// Copies as much as fits before a terminator.
inline void keep_text(std::span<char> kept, std::string_view text) {
    const std::size_t size = std::min(text.size(), kept.size() - 1);
    std::memcpy(kept.data(), text.data(), size);
    kept[size] = '\0';
}

// The variables, for a range-based loop. Another thread may remove one meanwhile, so the end is not looked for ahead.
struct Environment {
    static char** begin() { return environ; }
    static Environment end() { return {}; }
    bool operator==(char** entry) const { return entry == nullptr || *entry == nullptr; }
};

}  // namespace cudiag::shim

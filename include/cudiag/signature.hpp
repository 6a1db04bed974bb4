// The parameters in a demangled kernel name. The shim and the command must count them alike.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace cudiag {

// The items of the bracketed list that ends a text; none if it cannot be read with certainty.
class TrailingList {
public:
    explicit TrailingList(std::string_view text) {
        constexpr std::size_t npos = std::string_view::npos;
        const bool has_stray_bracket = text.find("operator<") != npos || text.find("operator>") != npos;
        if (has_stray_bracket || !read(text)) first_ = items_.size();
    }

    std::span<const std::string_view> items() const { return std::span(items_).subspan(first_); }

private:
    // Reads backwards, because the name before the list has brackets of its own.
    bool read(std::string_view text) {
        if (!text.ends_with(')') && !text.ends_with('>')) return false;
        std::array<char, 64> awaited{};
        std::size_t depth = 0;
        for (std::size_t at = text.size(), end = at - 1; at-- > 0 && depth < awaited.size();) {
            const char letter = text[at];
            if (letter == ')' || letter == '>') awaited[depth++] = letter == ')' ? '(' : '<';
            const bool opens = letter == '(' || letter == '<';
            if (opens) --depth;
            if (opens && awaited[depth] != letter) return false;
            if (depth > 1 || (depth == 1 && letter != ',')) continue;
            if (!prepend({text.data() + at + 1, end - at - 1})) return false;
            if (depth == 0) return true;
            end = at;
        }
        return false;
    }

    bool prepend(std::string_view item) {
        while (item.starts_with(' ')) item.remove_prefix(1);
        while (item.ends_with(' ')) item.remove_suffix(1);
        if (first_ == 0) return false;
        if (!item.empty()) items_[--first_] = item;
        return true;
    }

    std::array<std::string_view, 64> items_{};
    std::size_t first_ = items_.size();
};

constexpr bool is_pointer_type(std::string_view type) { return type.ends_with('*') || type.ends_with("* restrict"); }

// Numba's names list Python's arguments, each of which becomes any number of parameters.
inline bool lists_parameters(std::string_view signature) {
    if (signature.find("[abi:v") != std::string_view::npos || !signature.ends_with(')')) return false;
    return signature.ends_with("()") || !TrailingList(signature).items().empty();
}

struct ScalarType {
    enum class Kind : std::uint8_t { integer, natural, real, boolean };

    std::string_view name;
    std::uint16_t size;
    Kind kind;
};

// Null unless the language itself defines the type.
inline const ScalarType* scalar_type(std::string_view name) {
    using enum ScalarType::Kind;
    static constexpr auto types = std::to_array<ScalarType>({
        {"bool", 1, boolean},
        {"char", 1, integer},
        {"signed char", 1, integer},
        {"unsigned char", 1, natural},
        {"short", 2, integer},
        {"unsigned short", 2, natural},
        {"int", 4, integer},
        {"unsigned int", 4, natural},
        {"long", 8, integer},
        {"unsigned long", 8, natural},
        {"long long", 8, integer},
        {"unsigned long long", 8, natural},
        {"float", 4, real},
        {"double", 8, real},
    });
    const auto* found = std::ranges::find(types, name, &ScalarType::name);
    return found != types.end() ? found : nullptr;
}

}  // namespace cudiag

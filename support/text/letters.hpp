// UTF-8, a letter at a time.
#pragma once

#include <rapidjson/memorystream.h>

#include <optional>
#include <string>
#include <string_view>

namespace cudiag {

constexpr char32_t replacement_letter = 0xfffd;

// Takes the first letter from the text. If that is not UTF-8, it takes one byte and gives nothing.
inline std::optional<char32_t> take_letter(std::string_view& text) {
    rapidjson::MemoryStream bytes(text.data(), text.size());
    unsigned letter = 0;
    const bool is_valid = rapidjson::UTF8<>::Decode(bytes, &letter);
    text.remove_prefix(is_valid ? bytes.Tell() : 1);
    return is_valid ? std::optional<char32_t>(letter) : std::nullopt;
}

inline void append_letter(std::string& text, char32_t letter) {
    struct {
        using Ch [[maybe_unused]] = char;
        void Put(char byte) { text += byte; }
        std::string& text;
    } end{text};
    const bool is_valid = letter <= 0x10ffff && (letter < 0xd800 || letter >= 0xe000);
    rapidjson::UTF8<>::Encode(end, is_valid ? letter : replacement_letter);
}

// What a terminal obeys, and the marks that break or reorder text.
constexpr bool is_control(char32_t letter) {
    return letter < 0x20 || (letter >= 0x7f && letter < 0xa0) || letter == 0x200e || letter == 0x200f ||
           (letter >= 0x2028 && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
}

}  // namespace cudiag

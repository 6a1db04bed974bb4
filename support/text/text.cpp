#include "support/text/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "cudiag/hash.hpp"
#include "support/text/letters.hpp"

namespace cudiag {

bool contains_any(std::string_view text, std::span<const std::string> parts) {
    return std::ranges::any_of(parts, [&](const std::string& part) { return contains(text, part); });
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find(separator), text.size());
        parts.emplace_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return parts;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
    return text;
}

std::string some_of(std::span<const std::string> parts, std::size_t most) {
    return parts.size() <= most ? join(parts)
                                : fmt::format("{} and {} more", join(parts.first(most)), parts.size() - most);
}

std::string lowered(std::string text) {
    std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return text;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view blank = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blank), text.size()));
    return text.substr(0, text.find_last_not_of(blank) + 1);
}

std::string_view tail(std::string_view text, std::size_t most_bytes) {
    return text.substr(text.size() - std::min(most_bytes, text.size()));
}

std::string_view file_name(std::string_view path) { return path.substr(path.find_last_of("/\\") + 1); }

std::optional<std::int64_t> parse_integer(std::string_view text) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

int small_number(std::string_view text) {
    return static_cast<int>(std::clamp<std::int64_t>(parse_integer(text).value_or(0), 0, 1'000'000));
}

std::string text_named(const std::map<std::string, std::string>& texts, const std::string& name) {
    const auto found = texts.find(name);
    return found != texts.end() ? found->second : "";
}

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
    if (count == 1) return fmt::format("1 {}", one);
    return many.empty() ? fmt::format("{} {}s", count, one) : fmt::format("{} {}", count, many);
}

std::string byte_size(std::uint64_t bytes) {
    if (bytes < 1024) return counted(static_cast<std::int64_t>(bytes), "byte");
    auto size = static_cast<double>(bytes) / 1024;
    std::string_view units = "KMGTPE";
    for (; size >= 1024; units.remove_prefix(1)) size /= 1024;
    return fmt::format("{:.2f} {}iB", size, units.front());
}

std::string shell_quoted(std::string_view word) {
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::ranges::count(std::string_view("_-+=.,:/@"), letter) != 0;
    };
    if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
    // Bytes that a terminal or JSON would show differently must survive a paste.
    const auto is_odd = [](unsigned char letter) { return letter < 0x20 || letter >= 0x7f; };
    if (std::ranges::any_of(word, is_odd)) {
        std::string escaped = "$'";
        for (const char letter : word) {
            const auto byte = static_cast<unsigned char>(letter);
            escaped += is_odd(byte) || letter == '\'' || letter == '\\' ? fmt::format("\\x{:02x}", byte)
                                                                        : std::string(1, letter);
        }
        return escaped + "'";
    }
    std::string quoted = "'";
    for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    return quoted + "'";
}

std::string command_line(std::span<const std::string> words) {
    std::vector<std::string> quoted(words.size());
    std::ranges::transform(words, quoted.begin(), shell_quoted);
    return join(quoted, " ");
}

std::string short_hash(const std::string& text) {
    const std::uint64_t hash = hash_bytes(text.data(), text.size());
    return fmt::format("{:08x}", static_cast<std::uint32_t>(hash ^ (hash >> 32)));
}

std::string printable(std::string_view text) {
    std::string shown;
    while (!text.empty()) {
        const char* begin = text.data();
        if (const auto letter = take_letter(text); letter && !is_control(*letter)) {
            shown.append(begin, text.data());
            continue;
        }
        for (const char byte : std::string_view(begin, text.data()))
            shown += byte == '\t' ? "    " : fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    return shown;
}

std::size_t letter_start(std::string_view text, std::size_t at) {
    for (int step = 0; step < 3 && at > 0 && at < text.size() && (text[at] & 0xc0) == 0x80; ++step) --at;
    return at;
}

std::string cut_to(std::string_view text, std::size_t size) {
    return text.size() <= size ? std::string(text) : std::string(text.substr(0, letter_start(text, size))) + "...";
}

}  // namespace cudiag

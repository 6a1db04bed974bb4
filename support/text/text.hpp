// Small operations on text.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cudiag {

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool contains_any(std::string_view text, std::span<const std::string> parts);
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator = ", ");
// "a, b and 3 more"
std::string some_of(std::span<const std::string> parts, std::size_t most);
std::string lowered(std::string text);
std::string_view trim(std::string_view text);
std::string_view tail(std::string_view text, std::size_t most_bytes);
std::string_view file_name(std::string_view path);
std::optional<std::int64_t> parse_integer(std::string_view text);
// From 0 to a million, so that a few can be multiplied; 0 for what is no number.
int small_number(std::string_view text);

// Empty if there is none of that name.
std::string text_named(const std::map<std::string, std::string>& texts, const std::string& name);

// "1 class", "2 classes"
std::string counted(std::int64_t count, std::string_view one, std::string_view many = {});
std::string byte_size(std::uint64_t bytes);

std::string shell_quoted(std::string_view word);
std::string command_line(std::span<const std::string> words);

// Eight hexadecimal digits.
std::string short_hash(const std::string& text);

// Control characters and bytes that are not UTF-8 become \xNN, so that no terminal obeys a user's text.
std::string printable(std::string_view text);

// Where the letter starts that the byte at `at` is part of.
std::size_t letter_start(std::string_view text, std::size_t at);

// At most `size` bytes of UTF-8 text and then "...", cut between characters.
std::string cut_to(std::string_view text, std::size_t size);

}  // namespace cudiag

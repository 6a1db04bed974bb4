// What the words around a phrase say of it, whichever rule found it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sources/log/passage.hpp"

namespace cudiag {

bool has_gpu_word(std::string_view line);

// The phrase is no message at all.
bool is_harmless(const Passage& passage);

// The program says that it goes on.
bool is_handled(const Passage& passage);

// One of the next few lines says so, whatever it was that failed.
bool is_followed_by_going_on(const Passage& passage);

bool is_in_warning(const Passage& passage);

// A logger gave the line a level below that of an error.
bool is_logged_mildly(const Passage& passage);

// The phrase is in the text of an exception, a panic or a failed check.
bool is_raised(const Passage& passage);

// Whether the phrase is in a sentence that a person wrote around the log, and not the program.
enum class Prose : std::uint8_t { none, quotation, own_words };
Prose prose_at(const Passage& passage);
std::string without_prose(std::string_view text);

// Which process printed a line, from the prefixes that launchers and loggers add.
std::optional<int> rank_in(std::string_view line);
std::string host_in(std::string_view line);

}  // namespace cudiag

// What the words around a phrase say of it, whichever rule found it.
#pragma once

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

// Which process printed a line, from the prefixes that launchers and loggers add.
std::optional<int> rank_in(std::string_view line);
std::string host_in(std::string_view line);

}  // namespace cudiag

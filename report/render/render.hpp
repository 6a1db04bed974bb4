// A report as people read it.
#pragma once

#include <string>
#include <string_view>

#include "cudiag/report.hpp"

namespace cudiag {

enum class Colour : std::uint8_t { off, on };

// On for a terminal, unless NO_COLOR is set or TERM is dumb.
Colour colour_of(int descriptor);

std::string render_text(const Report& report, Colour colour = Colour::off);
// What `cudiag archs` prints.
std::string render_binaries(const std::vector<ListedBinary>& binaries);

// These two are meant to be posted, so they hide home folders, user names and host names. `own_prose` is the text of
// the catalogue's sentences: a name that is one of its words is replaced only where it is used as a name.
std::string render_markdown(const Report& report, std::string_view own_prose);
std::string render_html(const Report& report, std::string_view own_prose);

}  // namespace cudiag

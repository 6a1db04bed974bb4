// What the Markdown and HTML reports show, which are meant to be posted.
#pragma once

#include <string_view>

#include "cudiag/report.hpp"

namespace cudiag {

// A copy of bounded size with no secret, home folder, user name or host name in it. Its processes are those that
// the findings name, then others. A note says what was left out. The words of `own_prose` are ordinary ones.
Report for_posting(const Report& report, std::size_t most_processes, std::string_view own_prose);

}  // namespace cudiag

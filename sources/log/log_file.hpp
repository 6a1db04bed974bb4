// Reads saved logs in pieces, whatever their size: plain or gzip, in UTF-16 or in any encoding that includes ASCII.
#pragma once

#include "cudiag/evidence.hpp"

namespace cudiag {

// They are taken as one job's, and a path may be "-". Throws UserError if one cannot be read or is no text, or if all
// are empty.
Evidence read_logs(const std::vector<std::string>& paths, const MessageRules& rules);

// A log that is given as text already.
Evidence read_text(std::string_view text, const MessageRules& rules);

}  // namespace cudiag

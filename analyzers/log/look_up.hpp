// Reports on a status or a cause by itself.
#pragma once

#include <optional>
#include <string>

#include "cudiag/report.hpp"

namespace cudiag {

// `word` is a number, the name of a status, "xid79" or a cause id, in any case. Nothing if it is none of these.
std::optional<Report> look_up(const std::string& word);

}  // namespace cudiag

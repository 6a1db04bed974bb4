// From Evidence of any source to its Report.
#pragma once

#include <string>

#include "cudiag/report.hpp"

namespace cudiag {

// A check-up if the evidence has one, else a process, or only a text if its pid is 0.
// Nothing is masked, and `written_by` is left to the caller.
Report diagnose(const Evidence& evidence);

// For an output with `unread_bytes`.
std::string unread_text_notice(const Output& output);

// The catalogue's sentences, for render_markdown and render_html.
const std::string& own_prose();

}  // namespace cudiag

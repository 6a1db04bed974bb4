// The way of any evidence to every format.
#pragma once

#include <stdexcept>

#include "analyzers/diagnosis/diagnose.hpp"
#include "report/json/json.hpp"
#include "report/masking/secrets.hpp"
#include "report/render/render.hpp"
#include "support/text/text.hpp"

namespace cudiag {

// Gives the report as it would be stored. Throws std::logic_error if a terminal would obey any of it.
inline std::string show_in_every_format(const Evidence& evidence) {
    Report report = diagnose(evidence);
    mask_secrets(report);
    std::string json = to_json(report);
    const std::string shown =
        json + render_text(report) + render_markdown(report, own_prose()) + render_html(report, own_prose());
    if (contains_any(shown, {"\x1b", "\r", "\a", "\b", "\x7f", "\xc2\x9b", {"\0", 1}}))
        throw std::logic_error("a control character got through");
    return json;
}

}  // namespace cudiag

// A site's advice file.
#pragma once

#include "cudiag/site_advice.hpp"

namespace cudiag {

// From CUDIAG_SITE, or from etc/cudiag/site.toml in cudiag's prefix or in /. It is read once, and never throws. Secrets
// in its texts and its problem are masked.
const SiteAdvice& site_advice();

// Throws std::runtime_error, which names the line.
SiteAdvice parse_site_advice(const std::string& text);

}  // namespace cudiag

// Network and e-mail addresses, told from the versions, code and file names that look like them.
#pragma once

#include "report/masking/private_names.hpp"

namespace cudiag {

// IPv4 and IPv6 addresses become ADDRESS. `key` is the member of a report that holds the text.
std::string without_network_addresses(std::string_view key, std::string_view text, const Names& known_versions);

// They become USER@HOST.
std::string without_mail_addresses(std::string_view text);

}  // namespace cudiag

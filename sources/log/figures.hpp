// The sizes in an out-of-memory message.
#pragma once

#include <optional>

#include "cudiag/evidence/output.hpp"
#include "sources/log/passage.hpp"

namespace cudiag {

// "1.50 GiB", "726.75MB", "1,024 bytes" or "4096". Frameworks mean powers of two by all of them.
std::optional<std::uint64_t> parse_size(std::string_view text);

// Nothing if the message gives no size.
std::optional<MemoryFigures> read_figures(const Passage& passage);

}  // namespace cudiag

// How a text ends.
#pragma once

#include <string_view>

#include "cudiag/evidence/output.hpp"

namespace cudiag {

// Sets the output's final error, its context and frames, and the last line. `tail` ends at `end` of all the text.
void read_ending(std::string_view tail, std::uint64_t end, Output& output);

}  // namespace cudiag

// The lines that show a program at work.
#pragma once

#include <string_view>
#include <vector>

#include "cudiag/evidence/output.hpp"

namespace cudiag {

bool tells_of_progress(std::string_view line);

// Adds the last few of `text`, which ends at `end` of all the text.
void add_progress(std::string_view text, std::uint64_t end, const std::string& file,
                  std::vector<ProgressLine>& progress);

}  // namespace cudiag

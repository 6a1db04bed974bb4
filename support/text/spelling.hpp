// What a misspelt word may have meant.
#pragma once

#include <string>
#include <vector>

namespace cudiag {

// Empty if none is near.
std::string nearest_word(const std::string& word, const std::vector<std::string>& known);

}  // namespace cudiag

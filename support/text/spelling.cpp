#include "support/text/spelling.hpp"

#include <algorithm>

#include "support/text/text.hpp"

namespace cudiag {
namespace {

// Letters added, dropped or changed, and neighbours swapped.
std::size_t slips_between(const std::string& one, const std::string& other) {
    std::vector<std::vector<std::size_t>> slips(one.size() + 1, std::vector<std::size_t>(other.size() + 1));
    for (std::size_t i = 0; i <= one.size(); ++i) {
        for (std::size_t j = 0; j <= other.size(); ++j) {
            if (i == 0 || j == 0) {
                slips[i][j] = i + j;
                continue;
            }
            const std::size_t change = one[i - 1] == other[j - 1] ? 0 : 1;
            slips[i][j] = std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1, slips[i - 1][j - 1] + change});
            const bool are_swapped = i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1];
            if (are_swapped) slips[i][j] = std::min(slips[i][j], slips[i - 2][j - 2] + 1);
        }
    }
    return slips.back().back();
}

std::string essence(const std::string& word) {
    return lowered(word.substr(std::min(word.size(), word.find_first_not_of('-'))));
}

// Names the one of `known` that `word` is most likely a slip for. Empty if none is near enough.
}  // namespace

std::string nearest_word(const std::string& word, const std::vector<std::string>& known) {
    constexpr std::size_t shortest_abbreviation = 3;
    const std::string typed = essence(word);
    std::string nearest;
    std::size_t fewest = typed.size() > 4 ? 3 : 2;
    for (const std::string& candidate : known) {
        const std::string meant = essence(candidate);
        const bool is_abbreviated = typed.size() >= shortest_abbreviation && meant.starts_with(typed) && meant != typed;
        const std::size_t slips = is_abbreviated ? 1 : slips_between(typed, meant);
        if (slips < fewest) {
            fewest = slips;
            nearest = candidate;
        }
    }
    return nearest;
}

}  // namespace cudiag

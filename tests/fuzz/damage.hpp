// Seeded damage to the numbers in a binary file.
#pragma once

#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <string>

namespace cudiag {

class Damage {
public:
    explicit Damage(unsigned seed) : random_(seed) {}

    std::size_t below(std::size_t limit) { return random_() % limit; }

    // Overwrites a few numbers, half of them with `edges`, and cuts one file in `cut_odds` short.
    // `place` gives an offset for a number of the given width.
    std::string done_to(std::string bytes, std::span<const std::uint64_t> edges, std::size_t cut_odds, auto place) {
        for (std::size_t changes = 1 + below(6); changes > 0; --changes) {
            const std::size_t width = std::size_t{1} << below(4);
            const std::size_t at = place(width);
            const std::uint64_t value = below(2) == 0 ? edges[below(edges.size())] : random_() >> below(64);
            if (at + width <= bytes.size()) std::memcpy(&bytes[at], &value, width);
        }
        if (below(cut_odds) == 0) bytes.resize(below(bytes.size()));
        return bytes;
    }

private:
    std::mt19937_64 random_;
};

}  // namespace cudiag

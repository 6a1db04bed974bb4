// Finds any of many phrases in text, at a cost that hardly depends on their number.
//
// It looks at every second position only, and asks a small bitmap whether the five bytes there could belong to a
// phrase. Case does not matter, and a phrase may be wrapped at a space.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cudiag {

class PhraseFinder {
public:
    static constexpr std::size_t shortest_phrase = 6;

    struct Hit {
        std::size_t phrase, begin, end;
    };

    explicit PhraseFinder(std::vector<std::string> phrases);

    // Probes from `from` up to `to`, and returns where to go on. The phrases may reach outside that range, and one
    // may be reported twice.
    std::size_t find(std::string_view text, std::size_t from, std::size_t to, std::vector<Hit>& hits) const;

private:
    struct Anchor {
        std::uint64_t gram;
        std::uint32_t phrase, offset;
    };

    void add_anchor(std::size_t phrase, std::size_t offset);
    void verify(std::string_view text, std::size_t at, std::uint64_t gram, std::vector<Hit>& hits) const;

    std::vector<std::string> phrases_;
    std::vector<std::uint64_t> bitmap_;
    std::vector<std::vector<Anchor>> buckets_;
};

}  // namespace cudiag

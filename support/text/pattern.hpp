// Searching text that need not be UTF-8.
#pragma once

#include <re2/re2.h>

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/text/text.hpp"

namespace cudiag {

class Pattern {
public:
    using Groups = std::array<std::string_view, 6>;  // 0 is the whole match

    explicit Pattern(const std::string& pattern) : pattern_(pattern, RE2::Latin1) {
        if (!pattern_.ok()) throw std::logic_error(pattern_.error());  // it would match nothing, and so hide nothing
    }

    bool is_in(std::string_view text) const { return RE2::PartialMatch({text.data(), text.size()}, pattern_); }
    bool is_all_of(std::string_view text) const { return RE2::FullMatch({text.data(), text.size()}, pattern_); }

    // What the first group of the first match holds; empty if there is no match.
    std::string capture_in(std::string_view text) const {
        std::string captured;
        RE2::PartialMatch({text.data(), text.size()}, pattern_, &captured);
        return captured;
    }

    // Unlike in RE2::FindAndConsume, ^ and \b see the whole text. The pattern must not match an empty one.
    template <typename Visit>
    void for_each(std::string_view text, Visit visit) const {
        std::array<re2::StringPiece, std::tuple_size_v<Groups>> found;
        const int count = pattern_.NumberOfCapturingGroups() + 1;
        for (std::size_t from = 0;
             pattern_.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, found.data(), count);) {
            Groups groups;
            for (std::size_t at = 0; at < groups.size(); ++at) groups[at] = {found[at].data(), found[at].size()};
            from = static_cast<std::size_t>(groups[0].data() - text.data()) + groups[0].size();
            visit(groups);
        }
    }

private:
    RE2 pattern_;
};

// `part` is a view into `text`.
inline std::string_view before(std::string_view text, std::string_view part) { return {text.data(), part.data()}; }
inline std::string_view after(std::string_view text, std::string_view part) {
    return text.substr(before(text, part).size() + part.size());
}

}  // namespace cudiag

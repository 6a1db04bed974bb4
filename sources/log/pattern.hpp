// A regular expression for logs, compiled when it is first needed.
#pragma once

#include <re2/re2.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "sources/log/passage.hpp"

namespace cudiag {

using Captures = std::map<std::string, std::string>;

// RE2's syntax, but a space also matches a line break, as lines get wrapped. A group named `value_2` gives `value`.
class LogPattern {
public:
    explicit LogPattern(std::string source) : source_(std::move(source)) {}

    bool is_empty() const { return source_.empty(); }

    bool is_in(std::string_view text, Captures* captures = nullptr) const;

    // Whether a match overlaps the passage's phrase.
    bool covers(const Passage& passage, Captures* captures = nullptr) const;

    // Finds the next match, and drops the text up to its end.
    bool consume(std::string_view& text, Captures& captures) const;

    // Throws std::logic_error if the pattern is not valid.
    const RE2& compiled() const;

private:
    bool find(std::string_view text, std::size_t from, std::string_view& match, Captures* captures) const;

    std::string source_;
    mutable std::unique_ptr<RE2> compiled_;
};

}  // namespace cudiag

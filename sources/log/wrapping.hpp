// Logs whose long lines were broken at some width, by a terminal or an editor.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "cudiag/message_rules.hpp"

namespace cudiag {

class WrapFilter {
public:
    // Nothing unless the start of a file shows such breaks.
    static std::optional<WrapFilter> for_file(std::string_view start, const MessageRules& rules);

    // Appends the text to `out` with its lines whole. Each break becomes a `soft_break` at the end of its word.
    void add(std::string_view bytes, std::string& out);
    void finish(std::string& out);

private:
    enum class Break : std::uint8_t { real, between_words, within_word };

    Break break_before(std::string_view next) const;
    bool splits_a_phrase(std::string_view next) const;
    void take_line(std::string_view line, std::string& out);

    std::size_t width_ = 0;
    bool keeps_words_ = false;
    std::set<std::string> openings_;      // how the text's own lines begin
    std::string phrases_;                 // only where too few lines show whether words were kept whole
    std::string partial_, last_, first_;  // `first_` began the whole line that `last_` is part of
    bool has_begun_ = false;
    std::size_t owed_breaks_ = 0;
};

}  // namespace cudiag

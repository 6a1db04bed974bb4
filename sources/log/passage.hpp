// The text around a phrase, as the program printed it.
#pragma once

#include <string>
#include <string_view>

namespace cudiag {

constexpr std::string_view traceback_heading = "Traceback (most recent call last)";

// Valid UTF-8 without control characters. JSON's wrapping and the marks of quoted mail are gone, every run of blanks
// is one space, and every break between lines is one newline.
class Passage {
public:
    // The phrase is text[begin, end). At most `reach_back` and `reach_on` bytes around it are taken.
    Passage(std::string_view text, std::size_t begin, std::size_t end, std::size_t reach_back, std::size_t reach_on);

    std::string_view text() const { return text_; }
    std::size_t begin() const { return begin_; }
    std::size_t end() const { return end_; }

    // The phrase's line, or as much of it as lies within `reach` bytes.
    std::string_view line(std::size_t reach = std::string::npos) const;
    std::string_view before() const { return text().substr(0, begin_); }
    std::string_view line_before() const { return before().substr(before().rfind('\n') + 1); }
    std::string_view from_phrase() const { return text().substr(begin_); }

    // The line, shortened to fit a report.
    std::string quote() const;

private:
    std::string text_;
    std::size_t begin_ = 0, end_ = 0;
};

}  // namespace cudiag

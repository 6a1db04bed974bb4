// Takes out what terminals and web pages put into text: colours, HTML entities, Markdown's escapes, hard spaces
// and NULs.
#pragma once

#include <string>
#include <string_view>

namespace cudiag {

// Stands for a line break that the program did not print. It comes out as a NUL, which reads as a space and counts as a
// line.
constexpr std::string_view soft_break = "\x1b\x1f";

// Of filtered text, the soft ones too.
std::size_t count_breaks(std::string_view text);

class MarkupFilter {
public:
    // Appends the plain text to `out`. A sequence that the end of `bytes` may have cut waits for the next call.
    void add(std::string_view bytes, std::string& out);
    void finish(std::string& out);

private:
    std::string waiting_;
    bool escapes_underscores_ = false;
};

}  // namespace cudiag

// Takes out what terminals and web pages put into text: colours, HTML entities, hard spaces and NULs.
#pragma once

#include <string>
#include <string_view>

namespace cudiag {

class MarkupFilter {
public:
    // Appends the plain text to `out`. A sequence that the end of `bytes` may have cut waits for the next call.
    void add(std::string_view bytes, std::string& out);
    void finish(std::string& out);

private:
    std::string waiting_;
};

}  // namespace cudiag

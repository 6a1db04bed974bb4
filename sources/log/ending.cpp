#include "sources/log/ending.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <span>

#include "sources/log/passage.hpp"
#include "sources/log/progress.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Lines = std::span<const std::string>;

constexpr std::size_t final_lines = 20;

// The number of lines if there is none.
std::size_t last_traceback(Lines lines) {
    const auto found = std::find_if(lines.rbegin(), lines.rend(),
                                    [](const std::string& line) { return contains(line, traceback_heading); });
    return found != lines.rend() ? static_cast<std::size_t>(lines.rend() - found) - 1 : lines.size();
}

// These only say that a child process failed.
bool is_about_child(const std::string& error) {
    return contains_any(error.substr(0, error.find('\n')),
                        {"ChildFailedError", "ProcessExitedException", "CalledProcessError", "BrokenProcessPool"});
}

void read_traceback(Lines lines, std::string& error, std::string& frames) {
    for (const std::string& line : lines.subspan(1)) (line.starts_with(' ') ? frames : error) += line + "\n";
}

// From the last traceback back, for as long as Python says that each led to the next.
void read_chain(Lines lines, Output& output) {
    std::string* error = &output.final_error;
    for (std::size_t start = last_traceback(lines); start < lines.size(); start = last_traceback(lines)) {
        read_traceback(lines.subspan(start), *error, output.final_frames);
        if (start == 0) return;
        const std::string& link = lines[start - 1];
        lines = lines.first(start - 1);
        if (contains(link, "During handling of the above exception")) {
            error = &output.final_context;
        } else if (!contains(link, "direct cause of the following exception")) {
            return;
        }
    }
}

}  // namespace

void read_ending(std::string_view tail, std::uint64_t end, Output& output) {
    static const RE2 decoration(R"((?m:^)\[rank\d+\]: ?)", RE2::Latin1);
    std::string text(tail);
    RE2::GlobalReplace(&text, decoration, "");
    std::vector<std::string> all = split(text, '\n');
    std::erase_if(all, [](const std::string& line) { return trim(line).empty(); });
    if (all.empty()) return;
    output.last_line = trim(all.back());
    const Lines lines(all);
    const Lines last = lines.subspan(last_traceback(lines));
    // A program prints the traceback of what it catches, too.
    if (last.empty() || std::ranges::count_if(last, tells_of_progress) >= std::ptrdiff_t{steady_progress}) {
        output.final_error = join(lines.last(std::min(lines.size(), final_lines)), "\n");
        return;
    }
    read_chain(lines, output);
    output.final_position = end - tail.size() + tail.rfind(traceback_heading);
    output.final_error_is_exception = !output.final_error.empty() && !is_about_child(output.final_error);
}

}  // namespace cudiag

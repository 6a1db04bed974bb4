#include "sources/log/traceback.hpp"

#include <algorithm>

#include "sources/log/context.hpp"
#include "sources/log/pattern.hpp"
#include "sources/stack/user_code.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_frames = 48;
constexpr std::size_t longest_field = 200;
constexpr std::size_t farthest_frame = 4000;  // from the message, in bytes

std::string lines_of_rank(std::string_view text, std::optional<int> rank) {
    std::string kept;
    for (const std::string& line : split(text, '\n')) {
        if (!rank || rank_in(line).value_or(*rank) == *rank) kept += line + "\n";
    }
    return kept;
}

// `rest` is the text between a frame's heading and the next frame, and `prefix` what stood before the heading.
void read_source(Frame& frame, std::string_view rest, std::string_view prefix) {
    static const LogPattern arrow(R"((?:-+>|❱) ?(?P<line>\d{1,7})(?:[ ]|│)*(?P<source>.*?)(?:[ ]│)?$)");
    static const LogPattern not_source(R"(\A(?:[\w.]*(?:Error|Exception)\b|Traceback|\[Previous|[~^ ]*\z))");
    Captures found;
    if (arrow.is_in(rest, &found)) {
        if (frame.line == 0) frame.line = std::stoi(found["line"]);
        frame.source = found["source"].substr(0, longest_field);
        return;
    }
    const std::vector<std::string> lines = split(rest, '\n');
    if (lines.size() < 2) return;
    // The source line has a prefix of the same form, though its digits may differ.
    const std::string_view line = lines[1];
    const auto is_alike = [](unsigned char a, unsigned char b) {
        return a == b || (std::isdigit(a) != 0 && std::isdigit(b) != 0);
    };
    if (line.size() < prefix.size() || !std::equal(prefix.begin(), prefix.end(), line.begin(), is_alike)) return;
    const std::string_view source = trim(line.substr(prefix.size()));
    if (!not_source.is_in(source)) frame.source = source.substr(0, longest_field);
}

// Outermost first. `text` is left with what follows the last frame.
std::vector<Frame> python_frames(std::string_view& text) {
    static const LogPattern heading(
        R"x((?P<whole>File "(?P<file>[^"\n]*)", line (?P<line>\d{1,7})(?:,? in[ ]?(?P<function><\w+>|[\w.]*))?)x"
        R"(|(?:File |│ )?(?P<file_2>(?:[A-Z]:)?[^\s:"│]+\.pyx?):(?P<line_2>\d{1,7})[,:]? in (?P<function_2><\w+>|[\w.]+))"
        R"(|(?P<file_3>(?:Cell|Input) In ?\[\d+\]), (?:line (?P<line_3>\d{1,7})(?:, in (?P<function_3>\w+))?|in ))"
        R"(|(?P<file_4><ipython-input-[\w-]+>|[^\s"]+\.pyx?) in (?P<function_4><[\w :]+>|[\w.]+)))");
    std::vector<Frame> frames;
    std::string_view prefix;
    Captures found;
    for (std::string_view rest = text; heading.consume(rest, found); text = rest) {
        const std::string_view between = text.substr(0, text.size() - rest.size() - found["whole"].size());
        if (!frames.empty()) read_source(frames.back(), between.substr(0, between.rfind('\n') + 1), prefix);
        prefix = trim(between.substr(between.rfind('\n') + 1));
        frames.push_back({found["function"].substr(0, longest_field), found["file"].substr(0, 2 * longest_field),
                          found.contains("line") ? std::stoi(found["line"]) : 0});
    }
    if (!frames.empty()) read_source(frames.back(), text, prefix);
    return frames;
}

Site python_site(const Passage& passage, std::optional<int> rank) {
    static const LogPattern exception(R"(\w(?:Error|Exception)(?::|$))");
    if (!contains_any(passage.before(), {".py", "line ", "<ipython"})) return {};
    const std::string own = lines_of_rank(passage.before(), rank);
    std::string_view text = own;
    if (const std::size_t start = text.rfind(traceback_heading); start != std::string_view::npos)
        text.remove_prefix(start);
    std::vector<Frame> frames = python_frames(text);

    // Frames that ended in another exception are not this message's.
    std::size_t exceptions = 0;
    Captures found;
    const bool is_near = text.size() <= farthest_frame;
    while (exception.consume(text, found)) exceptions += text.find('\n') + 1 < text.size() ? 1U : 0U;
    if (!is_near || exceptions > 0) return {};

    Site site{.python = {frames.rbegin(), frames.rend()}};
    site.user = users_python_frame(site.python);
    site.library = find_library_frame(site);
    site.python.resize(std::min(site.python.size(), most_frames));
    return site;
}

Frame frame_of(const Captures& found) { return {.file = found.at("file"), .line = std::stoi(found.at("line"))}; }

std::optional<Frame> julia_frame(std::string_view after) {
    static const LogPattern frame(R"((?:@ (?:\w+ )?|\) at )(?P<file>\S+\.jl|REPL\[\d+\]):(?P<line>\d{1,7}))");
    const std::size_t start = after.substr(0, longest_field * 2).find("Stacktrace:");
    if (start == std::string_view::npos) return std::nullopt;
    Captures found;
    for (after.remove_prefix(start); frame.consume(after, found);) {
        if (is_users_file(found["file"])) return frame_of(found);
    }
    return std::nullopt;
}

std::optional<Frame> frame_in_line(const Passage& passage) {
    static const LogPattern position(
        R"((?P<file>(?:[A-Z]:)?[\w~./\\+-]+\.(?:cu|cuh|cpp|cc|cxx|c|hpp|h))['"]?(?::|\(|,? (?:(?:on|at|in) )?line[ =:]+|,? )(?P<line>\d{1,7})\b)");
    constexpr std::size_t reach = 400;
    std::string_view line = passage.line(reach);
    if (passage.line_before().size() > reach) line.remove_prefix(std::min(line.find(' '), line.size()));  // a cut path
    Captures found;
    while (position.consume(line, found)) {
        if (is_users_quoted_source(found["file"])) return frame_of(found);
    }
    return std::nullopt;
}

}  // namespace

Site site_in(const Passage& passage, std::optional<int> rank) {
    Site site = python_site(passage, rank);
    const std::optional<Frame> native = frame_in_line(passage);
    if (native) site.native = {*native};
    if (!site.python.empty()) return site;
    site.user = julia_frame(passage.from_phrase());
    if (!site.user) site.user = native;
    return site;
}

}  // namespace cudiag

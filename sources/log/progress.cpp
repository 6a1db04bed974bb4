#include "sources/log/progress.hpp"

#include <algorithm>

#include "sources/log/context.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {

bool tells_of_progress(std::string_view line) {
    constexpr std::size_t longest_line = 400;
    static const Pattern progress(
        R"((?i)\b(?:step|iter|iteration|epoch|batch)\b[ :=#\[]{1,3}\d|\bloss['"]?[ :=]{1,3}\d|\d ?(?:it/s|s/it))"
        R"(|"POST [^"]*" 200\b|\| 200 \|.*POST|generation throughput: [1-9]|\d ?m?s/step)");
    static const Pattern complaint(
        R"((?i)error|exception|warn|fail|skip|out of memory|\A\s|File "|wandb:|loading|fetching)");
    static const Pattern padded_label(R"(\A +\d+: )");  // srun's
    line = line.substr(0, longest_line);
    if (line.starts_with(' ') && padded_label.is_in(line)) line = trim(line);
    return progress.is_in(line) && !complaint.is_in(line);
}

void add_progress(std::string_view text, std::uint64_t end, const std::string& file,
                  std::vector<ProgressLine>& progress) {
    const std::uint64_t start = end - text.size();
    std::string_view later;
    for (std::size_t found = 0; !text.empty() && found < steady_progress;) {
        const std::size_t begin = text.find_last_of("\r\n") + 1;
        std::string_view line = text.substr(begin);
        if (contains(line, "%|")) line = trim(line);  // a progress bar pads its figure
        if (line != later && tells_of_progress(line)) {
            ++found;
            later = line;
            const ProgressLine one{file, start + begin, rank_in(trim(line))};
            const auto place = std::ranges::lower_bound(progress, one.position, {}, &ProgressLine::position);
            if (place == progress.end() || place->position != one.position) progress.insert(place, one);
        }
        text = text.substr(0, std::max<std::size_t>(begin, 1) - 1);
    }
}

}  // namespace cudiag

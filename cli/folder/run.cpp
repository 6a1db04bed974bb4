#include "cli/folder/run.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cudiag {
namespace {

constexpr std::string_view rank_word = "rank";
constexpr std::string_view extension = ".json";

}  // namespace

ProcessFile ProcessFile::of(const Report& report, const Run& run) {
    static const ListedProcess none;
    const ListedProcess& process = report.processes.empty() ? none : report.processes.front();
    return {short_hash(process.host), process.rank ? std::to_string(*process.rank) : "", run.tag(),
            fmt::format("{}.{}", process.pid, process.job.started_ms), run.name()};
}

ProcessFile ProcessFile::named(const fs::path& file) {
    const std::string name = file.filename();
    if (!name.starts_with(rank_word) || !name.ends_with(extension)) return {};
    const auto parts =
        split("=" + name.substr(rank_word.size(), name.size() - rank_word.size() - extension.size()), '-');
    return parts.size() == 5 ? ProcessFile{parts[1], parts[0].substr(1), parts[2], parts[3], parts[4]} : ProcessFile{};
}

std::string ProcessFile::name() const {
    return fmt::format("{}{}-{}-{}-{}-{}{}", rank_word, rank, host, cohort, process, run, extension);
}

std::vector<fs::path> process_files(const fs::path& folder) {
    std::vector<std::string> names;  // paths are slow to sort
    std::error_code error;
    for (fs::directory_iterator entry(folder / "processes", error), end; !error && entry != end;
         entry.increment(error)) {
        if (entry->path().native().ends_with(extension)) names.push_back(entry->path());
    }
    std::ranges::sort(names);
    return {names.begin(), names.end()};
}

}  // namespace cudiag

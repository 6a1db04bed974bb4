#include "cli/folder/run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text/pattern.hpp"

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
    static const Pattern name(R"(^rank(-?\d*)-([0-9a-f]{8})-([0-9a-f]{8})-(\d+\.\d+)-(run\d+\.\d+)\.json$)");
    ProcessFile parts;
    name.for_each(file_name(file.native()), [&](const Pattern::Groups& match) {
        parts = {std::string(match[2]), std::string(match[1]), std::string(match[3]), std::string(match[4]),
                 std::string(match[5])};
    });
    return parts;
}

std::string ProcessFile::name() const {
    return fmt::format("{}{}-{}-{}-{}-{}{}", rank_word, rank, host, cohort, process, run, extension);
}

bool is_process_file(const fs::path& file) {
    constexpr std::size_t start_size = 64;
    static const Pattern start(R"(^\{\s*"schema": ?\d+,\s*"findings":)");
    if (!ProcessFile::named(file).run.empty()) return true;
    return file.native().ends_with(extension) && is_file(file) && start.is_in(start_of_file(file, start_size));
}

std::vector<fs::path> process_files_in(const fs::path& folder) {
    std::vector<std::string> names;  // paths are slow to sort
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        if (is_process_file(entry->path())) names.push_back(entry->path());
    }
    std::ranges::sort(names);
    return {names.begin(), names.end()};
}

}  // namespace cudiag

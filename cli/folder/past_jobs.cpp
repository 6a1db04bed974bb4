#include "cli/folder/past_jobs.hpp"

#include <fmt/format.h>

#include "analyzers/common/draft.hpp"
#include "analyzers/history/stays.hpp"
#include "cli/folder/run.hpp"
#include "cli/folder/spool.hpp"
#include "report/json/json.hpp"

namespace cudiag {
namespace {

constexpr int deepest = 32;
constexpr std::size_t largest_file = 16 << 20;

struct Listing {
    std::vector<fs::path> folders, processes, lines;
    std::optional<fs::path> merged;
};

Listing list(const fs::path& folder, std::error_code& error) {
    Listing listing;
    const bool is_for_processes = folder.filename() == "processes";
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        std::error_code ignored;
        const std::string_view name = file_name(entry->path().native());
        if (entry->is_symlink(ignored) || name == ".marks") continue;
        if (entry->is_directory(ignored)) {
            listing.folders.push_back(entry->path());
        } else if (name.ends_with(stays_extension)) {
            listing.lines.push_back(entry->path());
        } else if (name == "report.json") {
            listing.merged = entry->path();
        } else if ((is_for_processes || name.starts_with("rank")) && is_process_file(entry->path())) {
            listing.processes.push_back(entry->path());
        }
    }
    // Those of processes first, since they make the merged report needless.
    std::ranges::partition(listing.folders, [](const fs::path& one) { return one.filename() == "processes"; });
    return listing;
}

}  // namespace

void PastJobs::search(const fs::path& folder) {
    std::error_code error;
    const fs::directory_iterator first(folder, error);
    if (error) throw UserError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
    visit(folder, 0, false);
}

bool PastJobs::visit(const fs::path& folder, int depth, bool has_processes_above) {
    std::error_code error;
    const Listing listing = list(folder, error);
    if (error) pass_over(folder, error.message());
    bool has_processes = has_processes_above;
    for (const fs::path& inner : listing.folders) {
        const std::string name = inner.filename();
        if (depth == deepest) {
            pass_over(inner, "it lies too deep");
        } else if (visit(inner, depth + 1, has_processes && name.starts_with("cudiag-report")) && name == "processes") {
            has_processes = true;
        }
    }
    for (const fs::path& file : listing.lines) read_lines(file);
    if (listing.merged && !has_processes) read_reports({*listing.merged});
    return read_reports(listing.processes);
}

bool PastJobs::read_reports(const std::vector<fs::path>& files) {
    if (files.empty()) return false;
    Stays stays;
    for (const fs::path& file : files) {
        try {
            const std::string text = read_file(file, largest_file);
            if (file.filename() == "report.json" && !contains(text, R"("findings")")) continue;  // another program's
            const std::string run = ProcessFile::named(file).cohort;
            stays.add(report_from_json(text), run.empty() ? file.parent_path().string() : run);
        } catch (const UserError& error) {
            pass_over(file, error.what());
        }
    }
    for (const Stay& stay : stays.take()) take_(stay);
    return true;
}

void PastJobs::read_lines(const fs::path& file) {
    try {
        for (const std::string& line : split(read_file(file, largest_file), '\n')) {
            const std::optional<Stay> stay = stay_from_json(line);
            if (stay) take_(*stay);
            if (!stay && !trim(line).empty()) pass_over(file, "a line is not whole JSON");
        }
    } catch (const UserError& error) {
        pass_over(file, error.what());
    }
}

void PastJobs::pass_over(const fs::path& path, const std::string& reason) {
    if (passed_over_++ == 0) first_passed_over_ = path.string() + ": " + reason;
}

std::vector<std::string> PastJobs::notes() const {
    if (passed_over_ == 0) return {};
    return {sentence("history.unreadable",
                     {{"count", counted(passed_over_, "file, folder or line", "files, folders or lines")},
                      {"first", first_passed_over_}})};
}

}  // namespace cudiag

#include "sources/record/dumps.hpp"

#include <glob.h>

#include <csignal>
#include <cstring>

#include "sources/dump/evidence.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::string dump_file_in(const record::Header& header) {
    return {header.dump_file.data(), strnlen(header.dump_file.data(), header.dump_file.size())};
}

// The driver puts a time for %t, and adds .gz if it is asked to compress.
std::vector<fs::path> files_named(std::string_view name) {
    std::string pattern;
    for (; !name.empty(); name.remove_prefix(name.starts_with("%t") ? 2 : 1))
        pattern += name.starts_with("%t")
                       ? "[0-9]*"
                       : (contains("*?[{},\\", name.substr(0, 1)) ? "\\" : "") + std::string(1, name[0]);
    glob_t found{};
    glob((pattern + "{,.gz}").c_str(), GLOB_BRACE, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): only with ~
    std::vector<fs::path> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    return files;
}

// Empty unless cudiag chose the dump's place.
std::string name_of_record(const fs::path& dump) {
    static const Pattern own(R"(^(cudiag-.*\.record)\.\d+\.\d+\.nvcudmp$)");
    return std::string(own.capture_in(file_name(dump.native())));
}

}  // namespace

std::optional<fs::path> dump_of(const record::Header& header) {
    const std::string name = dump_file_in(header);
    if (!name.starts_with('/') ||
        (header.dump_file_is_shared != 0 && header.has_fault == 0 && !record::ended_by(header, SIGABRT)))
        return std::nullopt;
    std::vector<fs::path> files = files_named(name);
    std::erase_if(files, [&](const fs::path& file) { return !is_file(file) || modified_ms(file) < header.started_ms; });
    return files.empty() ? std::nullopt : std::optional(std::ranges::max(files, {}, modified_ms));
}

bool has_lost_dump(const record::Header& header) {
    const std::string name = dump_file_in(header);
    std::error_code error;
    return !name.empty() && record::ended_by(header, SIGABRT) &&
           (!name.starts_with('/') || fs::is_other(name, error) ||
            access(fs::path(name).parent_path().c_str(), W_OK) != 0);
}

std::optional<Dump> read_dump_of(const RecordView& view, std::vector<std::string>& gaps) {
    const record::Header& header = view.header();
    if (header.dump_file[0] == '\0' || view.text(header.host) != host_name()) return std::nullopt;
    const std::optional<fs::path> file = dump_of(header);
    if (!file) {
        if (has_lost_dump(header)) {
            gaps.push_back("process " + std::to_string(header.pid) +
                           " was aborted, as the driver does after a GPU fault, but there is no GPU core dump to read: "
                           "CUDA_COREDUMP_FILE is a pipe, or in no folder that can be written (" +
                           dump_file_in(header) + ")");
        }
        return std::nullopt;
    }
    try {
        Dump dump = read_dump(*file, view.text(header.working_folder));
        dump.is_temporary = !name_of_record(*file).empty();
        return dump.exception ? std::optional(std::move(dump)) : std::nullopt;
    } catch (const UserError& error) {
        gaps.emplace_back(error.what());
        return std::nullopt;
    }
}

void join_dump(const RecordView& view, Dump dump, Evidence& evidence) {
    if (view.header().dump_file_is_shared == 0 || has_suspect_for(*evidence.fault, *dump.exception)) {
        add_dump(std::move(dump), evidence);
        return;
    }
    evidence.gaps.push_back("the GPU core dump " + dump.path +
                            " seems to be another process's; put %p into CUDA_COREDUMP_FILE, and each gets its own");
    if (view.fault() == nullptr) evidence.fault.reset();
}

void remove_old_dumps(const fs::path& folder) {
    constexpr std::uint64_t most_bytes = 512 << 20;
    constexpr std::int64_t longest_ms = std::int64_t{3} * 24 * 3600 * 1000;
    std::multimap<std::int64_t, std::pair<fs::path, std::uint64_t>> by_age;
    for (const fs::path& file : entries_of(folder)) {
        const std::string record = name_of_record(file);
        struct stat info {};
        if (record.empty() || is_file(folder / record) || lstat(file.c_str(), &info) != 0 || !S_ISREG(info.st_mode) ||
            info.st_uid != geteuid())
            continue;
        by_age.emplace(epoch_ms() - modified_ms(file).value_or(0), std::pair(file, info.st_size));
    }
    std::uint64_t bytes = 0;
    for (const auto& [age_ms, dump] : by_age) {
        bytes += dump.second;
        const bool is_newest = &dump == &by_age.begin()->second;
        if (!is_newest && (bytes > most_bytes || age_ms > longest_ms)) unlink(dump.first.c_str());
    }
}

}  // namespace cudiag

#include "cli/folder/places.hpp"

#include <fmt/format.h>

#include <functional>

#include "cli/folder/run.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

using Test = std::function<bool(const fs::path&)>;

bool is_plain_folder(const fs::path& path) {
    std::error_code ignored;
    return fs::is_directory(fs::symlink_status(path, ignored));
}

bool holds(const fs::path& folder, const Test& is_wanted) {
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        if (is_wanted(entry->path())) return true;
    }
    return false;
}

bool is_proof(const fs::path& file) {
    static const Pattern name("made-by-cudiag|made-[0-9a-f]{8}|wrote-[0-9a-f]{16}");
    return name.is_all_of(file.filename().native());
}

bool is_mark(const fs::path& file) {
    static const Pattern name(
        R"([0-9a-f]{8}-(?:[0-9a-f]{8}|ended-\d+|healthy-\d+)|failed-[0-9a-f]{8}|\.writing-\w{6})");
    return is_proof(file) || name.is_all_of(file.filename().native());
}

fs::path choose(const std::vector<fs::path>& candidates, const char* name, const Test& is_ours) {
    std::optional<fs::path> first_free;
    for (const fs::path& candidate : candidates) {
        fs::path path = candidate / name;
        const bool exists = is_taken(path);
        if (exists && !is_closed(path) && is_ours(path)) return path;
        // A healthy job beside this one may have removed it meanwhile.
        if (!first_free && (!exists || !is_taken(path))) first_free = path;
    }
    return first_free.value_or(candidates.back() / name);
}

void make_with_parents(const fs::path& folder, std::vector<fs::path>& made) {
    if (folder.has_relative_path() && folder.has_parent_path() && !is_taken(folder.parent_path()))
        make_with_parents(folder.parent_path(), made);
    if (make_private_folder(folder)) made.push_back(folder);
}

}  // namespace

bool is_taken(const fs::path& path) {
    struct stat ignored {};
    return lstat(path.c_str(), &ignored) == 0;
}

bool is_closed(const fs::path& path) {
    struct stat info {};
    return lstat(path.c_str(), &info) == 0 && info.st_uid != geteuid() && access(path.c_str(), R_OK | X_OK) != 0;
}

std::vector<fs::path> Places::candidates() const {
    std::vector<fs::path> folders{root_};
    for (int number = 1;; ++number) {
        const fs::path folder = root_ / (number == 1 ? "cudiag-report" : fmt::format("cudiag-report-{}", number));
        const bool exists = is_taken(folder);
        if (!exists || (is_plain_folder(folder) && !is_closed(folder))) folders.push_back(folder);
        if (!exists) return folders;
    }
}

// An empty one may be another rank's, just made. It is used, but only the proof lets it be removed.
fs::path Places::marks() const {
    return choose(candidates(), ".marks", [](const fs::path& folder) {
        return is_plain_folder(folder) && (!holds(folder, std::not_fn(is_mark)) || holds(folder, is_mark));
    });
}

fs::path Places::place_of_reports(const char* name) const {
    return choose(candidates(), name, [&](const fs::path& folder) {
        return holds(folder, is_process_file) || (is_plain_folder(folder) && has_note(proof_of(folder)));
    });
}

std::string Places::proof_of(const fs::path& folder) const {
    return folder == root_ ? "made-by-cudiag" : "made-" + short_hash(folder.lexically_relative(root_));
}

void Places::make(const fs::path& folder) const {
    const fs::path own_marks = marks();
    std::vector<fs::path> made;
    make_with_parents(own_marks, made);
    // Noted first, or another rank could take the empty folder for the user's.
    if (!is_taken(folder)) replace_file(own_marks / proof_of(folder), "");
    make_with_parents(folder, made);
    for (const fs::path& one : made) replace_file(own_marks / proof_of(one), "");
}

void Places::note(const std::string& name, const std::string& text) const {
    const fs::path folder = marks();
    if (!is_taken(folder)) make(folder);
    replace_file(folder / name, text);
}

void Places::forget(const std::string& name) const { unlink((marks() / name).c_str()); }

void Places::remove_what_was_made() const {
    const fs::path own_marks = marks(), reports = processes();
    if (holds(own_marks, std::not_fn(is_proof))) return;
    if (has_note(proof_of(reports)) && rmdir(reports.c_str()) != 0 && holds(reports, is_process_file)) return;
    std::vector<fs::path> folders = candidates();
    folders.front() = own_marks;
    for (fs::path folder = root_; folder.has_relative_path(); folder = folder.parent_path()) folders.push_back(folder);
    std::erase_if(folders, [&](const fs::path& folder) { return !has_note(proof_of(folder)); });
    for (const fs::path& proof : entries_of(own_marks)) {
        if (is_proof(proof)) unlink(proof.c_str());
    }
    for (const fs::path& folder : folders) rmdir(folder.c_str());
}

}  // namespace cudiag

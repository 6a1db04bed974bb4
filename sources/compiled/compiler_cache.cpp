#include "sources/compiled/compiler_cache.hpp"

#include <algorithm>
#include <cstring>

#include "names/libraries.hpp"
#include "sources/stack/user_code.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t largest_file = 64 << 20;
constexpr std::size_t most_entries_opened = 2000;

// A pickle holds a long text as X, a length of four bytes, and the bytes.
std::string listing_in(const std::string& pickle) {
    constexpr std::string_view member = "inductor_post_grad_graph_str\x94X";
    const std::size_t found = pickle.find(member), start = found + member.size() + sizeof(std::uint32_t);
    if (found == std::string::npos || start > pickle.size()) return "";
    std::uint32_t size = 0;
    std::memcpy(&size, &pickle[found + member.size()], sizeof size);
    return pickle.substr(start, size);
}

// The entry that was stored with the generated file names it near its start, and is about as old.
std::string listing_of(const fs::path& generated) {
    constexpr std::size_t heading = 4096;
    const std::int64_t written = modified_ms(generated).value_or(0);
    std::multimap<std::int64_t, fs::path> by_distance;
    for (const fs::path& group : entries_of(generated.parent_path().parent_path() / "fxgraph")) {
        for (const fs::path& key : entries_of(group))
            by_distance.emplace(std::abs(modified_ms(key).value_or(0) - written), key);
    }
    std::size_t opened = 0;
    for (const auto& [distance, key] : by_distance) {
        for (const fs::path& entry : entries_of(key)) {
            if (++opened > most_entries_opened) return "";
            if (contains(start_of_file(entry, heading), generated.stem().string()))
                return listing_in(start_of_file(entry, largest_file));
        }
    }
    return "";
}

}  // namespace

std::optional<std::vector<FusedOperation>> CompilerCache::operations_at(const std::vector<Frame>& python,
                                                                        const OwnCode& own) {
    const auto generated = std::ranges::find_if(python, is_inductors_file, &Frame::file);
    const auto is_users = [&](const Frame& frame) {
        return !frame.file.starts_with('<') && is_users_python(frame.file, own);
    };
    if (generated == python.end() || std::any_of(python.begin(), generated, is_users)) return std::nullopt;
    const fs::path path = working_folder_ / generated->file;
    if (!graphs_.contains(path)) graphs_.try_emplace(path, start_of_file(path, largest_file), listing_of(path));
    std::vector<FusedOperation> operations = graphs_.at(path).operations_at(generated->line);
    for (FusedOperation& operation : operations) {
        if (operation.place) operation.place = in_this_program(*operation.place, python, own);
        operation.is_users = operation.place && is_users(*operation.place);
    }
    return operations;
}

// The cache serves any program with the same graph, and keeps the places of the first. So a place counts only in a
// file that this program can be seen to use, and that has the line's text.
std::optional<Frame> CompilerCache::in_this_program(const Frame& compiled, const std::vector<Frame>& python,
                                                    const OwnCode& own) {
    const fs::path first = compiled.file;
    std::vector<fs::path> on_stack, near;
    bool is_within_reach =
        !package_folder(compiled.file).empty() || first.string().starts_with(working_folder_.string() + "/");
    for (const Frame& frame : python) {
        if (!is_users_python(frame.file, own) || is_inductors_file(frame.file)) continue;
        const fs::path file = (working_folder_ / frame.file).lexically_normal();
        if (file == first) on_stack.insert(on_stack.begin(), file);
        if (file.filename() == first.filename() || frame.function == compiled.function) on_stack.push_back(file);
        near.push_back(file);
        near.push_back(file.parent_path() / first.filename());
        near.push_back(file.parent_path() / first.parent_path().filename() / first.filename());
        is_within_reach = is_within_reach || first.string().starts_with(file.parent_path().string() + "/");
    }
    if (!package_folder(compiled.file).empty()) near = on_stack = {};
    std::vector<fs::path> files = on_stack;
    if (is_within_reach) files.push_back(first);
    files.insert(files.end(), near.begin(), near.end());
    for (const fs::path& file : files) {
        if (const int line = line_with(file, compiled); line != 0)
            return Frame{.function = compiled.function, .file = file, .line = line};
    }
    return std::nullopt;
}

// The same line if it is unchanged, else the only one with its text; 0 for none.
int CompilerCache::line_with(const fs::path& file, const Frame& compiled) {
    const auto [known, is_new] = sources_.try_emplace(file);
    if (is_new) known->second = split(start_of_file(file, largest_file), '\n');
    const std::vector<std::string>& lines = known->second;
    const auto is_same = [&](const std::string& line) {
        return !compiled.source.empty() && trim(line) == trim(compiled.source);
    };
    if (const auto at = static_cast<std::size_t>(compiled.line) - 1; at < lines.size() && is_same(lines[at]))
        return compiled.line;
    if (std::ranges::count_if(lines, is_same) != 1) return 0;
    return static_cast<int>(std::ranges::find_if(lines, is_same) - lines.begin()) + 1;
}

}  // namespace cudiag

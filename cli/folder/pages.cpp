#include "cli/folder/pages.hpp"

#include <fmt/format.h>

#include "analyzers/diagnosis/diagnose.hpp"
#include "cli/folder/run.hpp"
#include "cudiag/hash.hpp"
#include "report/json/json.hpp"
#include "report/render/render.hpp"

namespace cudiag {
namespace {

constexpr std::array page_names{"report.json", "report.md"};
constexpr const char* merged_note = "merged";

std::string proof_of(const std::string& text) {
    return fmt::format("wrote-{:016x}", hash_bytes(text.data(), text.size()));
}

// Nothing for a link, a folder, or a file that cannot be read.
std::optional<std::string> text_of(const fs::path& file) {
    std::error_code ignored;
    try {
        return fs::is_symlink(file, ignored) ? std::nullopt : std::optional(read_file(file, largest_report));
    } catch (const UserError&) {
        return std::nullopt;
    }
}

bool is_unnoted_merge(const std::string& json, const fs::path& root) {
    if (!json.starts_with("{\n  \"schema\": 1,\n") || contains(json, "\n  \"date\": ")) return false;
    try {
        const std::string first = ProcessFile::of(report_from_json(json), {}).process;
        return std::ranges::any_of(process_files_in(root / "processes"),
                                   [&](const fs::path& file) { return ProcessFile::named(file).process == first; });
    } catch (const UserError&) {
        return false;
    }
}

// It was written just after report.json.
bool is_unnoted_page(const std::string& markdown, const fs::path& root) {
    constexpr std::int64_t longest_delay_ms = 60'000;
    return markdown.starts_with("# ") && markdown.ends_with("replaced home folders, user names and host names.\n") &&
           modified_ms(root / "report.md") <= modified_ms(root / "report.json").value_or(0) + longest_delay_ms;
}

}  // namespace

void keep_page(const Places& places, const std::string& text, std::string_view extension) {
    const fs::path file = places.earlier() / fmt::format("report-{}{}", short_hash(text), extension);
    places.make(file.parent_path());
    if (!is_taken(file)) replace_file(file, text);
}

bool Pages::is_ours(const fs::path& file) const {
    const std::optional<std::string> text = text_of(file);
    return text && places_.has_note(proof_of(*text));
}

fs::path Pages::place() const {
    const std::vector<fs::path> folders = places_.candidates();
    const auto is_free = [&](const fs::path& folder) {
        return std::ranges::all_of(page_names, [&](const char* name) {
            const fs::path file = folder / name;
            return !is_taken(file) || is_ours(file) || !is_taken(file);  // another rank may have just removed it
        });
    };
    return *std::find_if(folders.begin(), folders.end() - 1, is_free);
}

bool Pages::exist() const { return places_.has_note(merged_note); }

void Pages::remove_from(const fs::path& folder) const {
    for (const char* name : page_names) {
        if (is_ours(folder / name)) unlink((folder / name).c_str());
    }
}

void Pages::remove() const {
    places_.forget(merged_note);
    for (const fs::path& folder : places_.candidates()) remove_from(folder);
}

void Pages::write(const Report& merged) const {
    const std::array texts{to_json(merged), render_markdown(merged, own_prose())};
    for (const std::string& text : texts) places_.note(proof_of(text));
    const fs::path folder = place();
    places_.make(folder);
    for (std::size_t at = 0; at < texts.size(); ++at) replace_file(folder / page_names.at(at), texts.at(at));
    places_.note(merged_note);
    for (const fs::path& other : places_.candidates()) {
        if (other != folder) remove_from(other);  // they would be taken for the current ones
    }
}

void Pages::adopt_unnoted() const {
    if (exist()) return;
    const fs::path& root = places_.root();
    const std::optional<std::string> json = text_of(root / "report.json");
    if (!json || !is_unnoted_merge(*json, root)) return;
    const auto adopt = [&](const std::string& text, std::string_view extension) {
        keep_page(places_, text, extension);
        places_.note(proof_of(text));
    };
    const std::optional<std::string> markdown = text_of(root / "report.md");
    if (markdown && is_unnoted_page(*markdown, root)) adopt(*markdown, ".md");
    adopt(*json, ".json");
    places_.note(merged_note);
}

}  // namespace cudiag

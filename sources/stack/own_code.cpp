#include "sources/stack/own_code.hpp"

#include <algorithm>
#include <ranges>

#include "names/libraries.hpp"
#include "support/system/self.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// A project's folder often holds its virtual environment, whose packages are not meant.
bool covers(const std::string& entry, const std::string& file) {
    const std::string package = package_folder(file);
    const std::string path = (file.ends_with(".py") ? file.substr(0, file.size() - 3) : file) + "/";
    if (entry.starts_with('/')) return path.starts_with(entry) && (package.empty() || contains(entry, "-packages/"));
    if (package.empty()) return contains("/" + path, "/" + entry);
    return path.substr(package.rfind('/') + 1).starts_with(entry);
}

}  // namespace

OwnCode::OwnCode(std::string_view list) {
    for (const std::string& given : split(list, ',')) {
        const bool is_theirs = !trim(given).starts_with('-');
        std::string path(trim(given).substr(is_theirs ? 0 : 1));
        if (path.ends_with(".py")) path.resize(path.size() - 3);
        if (!contains(path, "/")) {
            std::ranges::replace(path, '.', '/');
            std::ranges::replace(path, '-', '_');  // pip's name for it
        }
        if (!path.empty()) entries_.push_back({path.ends_with('/') ? path : path + "/", is_theirs});
    }
}

OwnCode OwnCode::from_environment() { return OwnCode(variable(variable_name)); }

std::optional<bool> OwnCode::says_of(const std::string& file) const {
    for (const Entry& entry : std::views::reverse(entries_)) {
        if (covers(entry.path, file)) return entry.is_theirs;
    }
    return std::nullopt;
}

}  // namespace cudiag

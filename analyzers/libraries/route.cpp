#include "analyzers/libraries/route.hpp"

#include <array>

#include "support/text/text.hpp"

namespace cudiag {
namespace {

using LoadRoute = LibraryFile::Route;

Values values_of(const LibraryFile& file) {
    return {{"file", describe(file)},
            {"entry", file.entry.empty() ? sentence("route.empty_entry") : file.entry},
            {"rpath_of", file.rpath_of}};
}

}  // namespace

std::string folder_of(const LibraryFile& file) { return file.path.substr(0, file.path.rfind('/')); }

std::string describe(const LibraryFile& file) {
    return file.version.empty() || file.path.ends_with(file.version) ? file.path
                                                                     : file.path + " (" + file.version + ")";
}

void describe_route(Draft& draft, const LibraryFile& file) {
    constexpr std::array sentences{"route.none", "route.preload", "route.library_path", "route.rpath", "route.system"};
    constexpr std::array sources{"", "LD_PRELOAD", "LD_LIBRARY_PATH", "RPATH", "system"};
    const auto route = static_cast<std::size_t>(file.route);
    draft.finding().evidence.push_back(sentence(sentences.at(route), values_of(file)));
    if (file.route == LoadRoute::none) return;
    draft.fact("path_source", sources.at(route));
    if (file.route != LoadRoute::system) draft.fact("path_entry", file.entry);
}

bool suggest_avoiding(Draft& draft, const LibraryFile& file, const Process& process) {
    if (file.route == LoadRoute::none || file.route == LoadRoute::system) return false;
    std::string key = file.route == LoadRoute::preload ? "route.fix_preload" : "route.fix_rpath";
    Values values = values_of(file);
    if (file.route == LoadRoute::library_path) {
        std::vector<std::string> entries = split(process.variable("LD_LIBRARY_PATH"), ':');
        std::erase(entries, file.entry);
        values.insert({{"rest", shell_quoted(join(entries, ":"))}});
        key = entries.empty() ? "route.fix_unset" : "route.fix_library_path";
    }
    draft.finding().fixes.push_back(sentence(key, values));
    return true;
}

void suggest_preferring(Draft& draft, const LibraryFile& file) {
    draft.finding().fixes.push_back(sentence("route.fix_prefer", {{"folder", shell_quoted(folder_of(file))}}));
}

}  // namespace cudiag

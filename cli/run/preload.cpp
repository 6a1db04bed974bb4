#include "cli/run/preload.hpp"

#include <algorithm>

#include "support/text/text.hpp"

namespace cudiag {
namespace {

fs::path find_shim() {
    const fs::path folder = own_executable().parent_path();
    for (const fs::path& place : {folder, folder.parent_path() / "lib", folder.parent_path() / "libexec"}) {
        if (is_file(place / shim_name)) return place / shim_name;
    }
    throw UserError(std::string(shim_name) + " is neither in " + folder.string() +
                    " nor in ../lib; install cudiag again");
}

std::string preloads_with(const std::string& shim) {
    Words entries = other_preloads();
    // First, so that it sees calls before any other stand-in for CUDA; but a sanitizer insists on that place.
    const auto place = std::ranges::find_if_not(
        entries, [](const std::string& entry) { return contains_any(file_name(entry), {"san.so", "clang_rt."}); });
    entries.insert(place, shim);
    return join(entries, ":");
}

std::string library_path_with(const std::string& folder) {
    std::string existing = variable("LD_LIBRARY_PATH");
    if (contains(":" + existing + ":", ":" + folder + ":")) return existing;
    return existing.empty() ? folder : existing + ":" + folder;
}

}  // namespace

Words other_preloads() {
    std::string existing = variable("LD_PRELOAD");
    std::ranges::replace(existing, ' ', ':');
    Words entries = split(existing, ':');
    std::erase_if(entries, [](const std::string& entry) { return entry.empty() || file_name(entry) == shim_name; });
    return entries;
}

Variables shim_variables() {
    const fs::path shim = find_shim();
    if (contains_any(shim.string(), {":", ";"}))
        throw UserError("the loader cannot preload from " + shim.string() + ": its path has a ':' or ';'");
    if (!contains(shim.string(), " ")) return {{"LD_PRELOAD", preloads_with(shim)}};
    // LD_PRELOAD is split at spaces too, and LD_LIBRARY_PATH is not.
    return {{"LD_PRELOAD", preloads_with(shim_name)}, {"LD_LIBRARY_PATH", library_path_with(shim.parent_path())}};
}

void add_shim_to_environment() {
    for (const auto& [name, value] : shim_variables()) setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace cudiag

#include "cli/run/preload.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cudiag/relay_link.hpp"
#include "cudiag/sanitizers.hpp"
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

Words preloads() {
    std::string existing = variable("LD_PRELOAD");
    std::ranges::replace(existing, ' ', ':');
    Words entries = split(existing, ':');
    std::erase(entries, "");
    return entries;
}

std::string preloads_with(const std::string& shim) {
    Words entries = preloads();
    std::erase_if(entries, [](const std::string& entry) { return file_name(entry) == shim_name; });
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

// The shim gives ASan the same option, but a program's own __asan_default_options() would hide that. The user's options
// come later, so they win.
std::string asan_options() {
    const std::string existing = variable("ASAN_OPTIONS");
    if (existing.empty()) return asan_any_order;
    return existing.find(asan_any_order) != std::string::npos ? existing
                                                              : fmt::format("{}:{}", asan_any_order, existing);
}

}  // namespace

Words other_preloads() {
    Words entries = preloads();
    std::erase_if(entries, [](const std::string& entry) {
        return file_name(entry) == shim_name || file_name(entry) == relay_hooks_name;
    });
    return entries;
}

Variables shim_variables() {
    const fs::path shim = find_shim();
    if (contains_any(shim.string(), {":", ";"}))
        throw UserError("the loader cannot preload from " + shim.string() + ": its path has a ':' or ';'");
    Variables variables{{"LD_PRELOAD", preloads_with(shim)}, {"ASAN_OPTIONS", asan_options()}};
    // LD_PRELOAD is split at spaces too, and LD_LIBRARY_PATH is not.
    if (contains(shim.string(), " ")) {
        variables["LD_PRELOAD"] = preloads_with(shim_name);
        variables["LD_LIBRARY_PATH"] = library_path_with(shim.parent_path());
    }
    return variables;
}

void add_shim_to_environment() {
    for (const auto& [name, value] : shim_variables()) setenv(name.c_str(), value.c_str(), 1);
}

void add_relay_hooks_to_environment(const std::string& link) {
    const fs::path hooks = find_shim().replace_filename(relay_hooks_name);
    if (link.empty() || !is_file(hooks)) return;
    Words entries = preloads();
    std::erase_if(entries, [](const std::string& entry) { return file_name(entry) == relay_hooks_name; });
    entries.push_back(contains(hooks.string(), " ") ? relay_hooks_name : hooks.string());
    setenv("LD_PRELOAD", join(entries, ":").c_str(), 1);
    setenv(relay_link::variable, link.c_str(), 1);
}

bool has_relay_hooks(pid_t process) {
    return contains(start_of_file("/proc/" + std::to_string(process) + "/maps", 16 << 20), relay_hooks_name);
}

}  // namespace cudiag

#include "sources/machine/library_search.hpp"

#include <fstream>
#include <set>

#include "names/libraries.hpp"
#include "sources/binary/linkage.hpp"
#include "sources/binary/versions.hpp"
#include "sources/machine/host.hpp"

namespace cudiag {
namespace {

using LoadRoute = LibraryFile::Route;

// The cache ends in a table of strings, and those that start with a slash are its files.
std::vector<fs::path> system_folders() {
    std::vector<fs::path> folders;
    std::ifstream cache(system_path("/etc/ld.so.cache"), std::ios::binary);
    for (std::string text; std::getline(cache, text, '\0');) {
        if (!text.starts_with('/') || !contains(text, ".so")) continue;
        const fs::path folder = system_path(text).parent_path();
        if (std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
    }
    const std::string triplet = platform_name() + "-linux-gnu";
    for (const char* parent : {"/lib", "/usr/lib"}) {
        const std::string base = system_path(parent);
        folders.insert(folders.end(), {fs::path(base) / triplet, base + "64", base});
    }
    return folders;
}

// Adds each real file once.
struct Copies {
    std::set<fs::path> seen;
    std::vector<LibraryFile> files;

    void add(const fs::path& path, LibraryFile file = {}) {
        if (!is_file(path) || !seen.insert(real_path(path)).second || !read_linkage(path).is_loadable) return;
        file.path = path.lexically_normal();
        file.version = library_version(path);
        files.push_back(std::move(file));
    }
};

}  // namespace

bool leads_to_stub(const fs::path& path) { return is_stub(path.string()) || is_stub(real_path(path).string()); }

Surroundings own_surroundings() {
    Surroundings surroundings{.working_folder = working_folder()};
    for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV",
                             "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES",
                             "SLURM_JOB_ID", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE", "PBS_JOBID"}) {
        if (const char* value = std::getenv(name)) surroundings.variables[name] = value;
    }
    return surroundings;
}

LibrarySearch::LibrarySearch(const Surroundings& surroundings, const std::string& asker) : surroundings_(surroundings) {
    const auto add = [&](const std::string& list, const LibraryFile& route) {
        std::ranges::copy(places_of(list, route), std::back_inserter(places_));
    };
    const std::string& first = asker.empty() ? surroundings.executable : asker;
    const Linkage own = read_linkage(first);
    if (!own.is_runpath) add(own.search_path, {.route = LoadRoute::rpath, .rpath_of = first});
    if (!own.is_runpath && first != surroundings.executable) {
        const Linkage program = read_linkage(surroundings.executable);
        if (!program.is_runpath)
            add(program.search_path, {.route = LoadRoute::rpath, .rpath_of = surroundings.executable});
    }
    add(variable_of("LD_LIBRARY_PATH"), {.route = LoadRoute::library_path});
    if (own.is_runpath) add(own.search_path, {.route = LoadRoute::rpath, .rpath_of = first});
    static const std::vector<fs::path> system = system_folders();
    for (const fs::path& folder : system) places_.push_back({folder, {.route = LoadRoute::system}});
}

std::vector<std::string> LibrarySearch::preloads() const {
    std::string list = variable_of("LD_PRELOAD");
    std::ranges::replace(list, ' ', ':');
    return split(list, ':');
}

std::vector<LibrarySearch::Place> LibrarySearch::places_of(const std::string& list, const LibraryFile& route) const {
    const bool is_program = route.rpath_of.empty() || route.rpath_of == surroundings_.executable;
    const std::string origin =
        (is_program ? real_path(surroundings_.executable) : fs::path(route.rpath_of)).parent_path();
    std::vector<Place> places;
    for (const std::string& entry : split(list.empty() ? "" : list + ":", ':')) {
        std::string folder = entry;
        for (const std::string_view name : {"$ORIGIN", "${ORIGIN}"}) {
            if (const std::size_t at = folder.find(name); at != std::string::npos)
                folder.replace(at, name.size(), origin);
        }
        places.push_back({(surroundings_.working_folder / folder / "").lexically_normal().parent_path(), route});
        places.back().route.entry = entry;
    }
    return places;
}

std::vector<LibraryFile> LibrarySearch::on_path(const std::string& name) const {
    const std::vector<std::string> preloaded = preloads();
    Copies copies;
    for (const std::string& entry : preloaded) {
        if (contains(entry, "/") && file_name(entry).starts_with(name))
            copies.add(surroundings_.working_folder / entry, {.route = LoadRoute::preload, .entry = entry});
    }
    for (const Place& place : places_) copies.add(place.folder / name, place.route);
    std::vector<LibraryFile> files = std::move(copies.files);
    // A preload with no folder is looked for on the executable's behalf, before any RPATH of a library counts.
    const auto taken =
        std::ranges::find_if(files, [](const LibraryFile& file) { return file.route != LoadRoute::rpath; });
    if (taken != files.end() && std::ranges::find(preloaded, name) != preloaded.end()) {
        *taken = {taken->path, taken->version, LoadRoute::preload, name};
        std::rotate(files.begin(), taken, taken + 1);
    }
    return files;
}

std::vector<fs::path> LibrarySearch::usual_folders() const {
    std::set<fs::path> site_folders;
    for (const std::string& file : surroundings_.files) {
        if (const fs::path package = package_folder(file); !package.empty()) site_folders.insert(package.parent_path());
    }
    std::vector<fs::path> prefixes;
    for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"}) {
        if (!variable_of(name).empty()) prefixes.emplace_back(variable_of(name));
    }
    for (const fs::path& prefix : prefixes) {
        for (const fs::path& folder : entries_of(prefix / "lib")) {
            if (folder.filename().string().starts_with("python3")) site_folders.insert(folder / "site-packages");
        }
    }
    std::vector<fs::path> folders;
    for (const fs::path& site : site_folders) {
        for (const fs::path& wheel : entries_of(site / "nvidia")) folders.push_back(wheel / "lib");
        folders.push_back(site / "torch/lib");
    }
    for (const char* parent : {"/usr/local", "/opt"}) {
        for (const fs::path& folder : entries_of(system_path(parent))) {
            const std::string name = folder.filename();
            if (name.starts_with("cuda") || name == "nvidia") prefixes.push_back(folder);
        }
    }
    for (const fs::path& prefix : prefixes)
        folders.insert(folders.end(), {prefix / "lib64", prefix / "lib", prefix / "extras/CUPTI/lib64"});
    folders.insert(folders.end(), {system_path("/usr/lib64-nvidia"), system_path("/usr/lib/wsl/lib")});
    return folders;
}

std::vector<LibraryFile> LibrarySearch::off_path(const std::string& name) const {
    Copies copies;
    for (const LibraryFile& file : on_path(name)) copies.seen.insert(real_path(file.path));
    for (const fs::path& folder : usual_folders()) {
        if (!leads_to_stub(folder / name)) copies.add(folder / name);
    }
    return copies.files;
}

std::vector<LibraryFile> LibrarySearch::other_versions(const std::string& name) const {
    std::vector<fs::path> folders = usual_folders();
    for (const Place& place : places_) folders.push_back(place.folder);
    Copies copies;
    for (const fs::path& folder : folders) {
        for (const fs::path& file : entries_of(folder)) {
            const std::string other = file.filename();
            if (other != name && library_major(other) != 0 && library_stem(other) == library_stem(name) &&
                !leads_to_stub(file))
                copies.add(file);
        }
    }
    return copies.files;
}

LibraryFile LibrarySearch::explain(const std::string& path) const {
    const fs::path file = (surroundings_.working_folder / path).lexically_normal();
    const auto completed = [&](LibraryFile route) {
        route.path = file;
        route.version = library_version(file);
        return route;
    };
    for (const std::string& entry : preloads()) {
        if ((surroundings_.working_folder / entry).lexically_normal() == file)
            return completed({.route = LoadRoute::preload, .entry = entry});
    }
    const auto holds_file = [&](const Place& place) { return place.folder == file.parent_path(); };
    if (const auto found = std::ranges::find_if(places_, holds_file); found != places_.end())
        return completed(found->route);
    for (const std::string& other : surroundings_.files) {
        if (other == file || !contains(file_name(other), ".so")) continue;
        const auto places = places_of(read_linkage(other).search_path, {.route = LoadRoute::rpath, .rpath_of = other});
        if (const auto found = std::ranges::find_if(places, holds_file); found != places.end())
            return completed(found->route);
    }
    return completed({});
}

std::vector<std::string> LibrarySearch::folders_before_system() const {
    std::vector<std::string> folders;
    for (const Place& place : places_) {
        if (place.route.route != LoadRoute::system &&
            std::ranges::find(folders, place.folder.string()) == folders.end())
            folders.push_back(place.folder);
    }
    return folders;
}

}  // namespace cudiag

#include "sources/machine/cuda_binaries.hpp"

#include <fmt/format.h>

#include "names/archs.hpp"
#include "names/libraries.hpp"
#include "sources/binary/constants.hpp"
#include "sources/binary/gpu_images.hpp"
#include "sources/binary/linkage.hpp"
#include "sources/binary/versions.hpp"
#include "sources/machine/measure.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

void add_code(CudaBinary& binary, const std::vector<FatBinary>& fat_binaries) {
    std::set<std::string> all(binary.code.archs.begin(), binary.code.archs.end());
    for (const FatBinary& one : fat_binaries) {
        if (one.is_empty || one.images.empty()) continue;
        const std::vector<std::string> archs = targets_of({one});
        auto group = std::ranges::find_if(binary.groups, [&](const CodeGroup& known) {
            return known.archs == archs && known.ptx_version == one.ptx_version;
        });
        if (group == binary.groups.end()) group = binary.groups.insert(group, {archs, one.ptx_version});
        ++group->count;
        all.insert(archs.begin(), archs.end());
    }
    binary.code.archs = in_order({all.begin(), all.end()});
}

// Follows each file to the CUDA libraries that the loader would give it.
class Linker {
public:
    Linker(const PythonEnvironment& python, Machine& machine) : surroundings_(own_surroundings()), machine_(machine) {
        surroundings_.executable = python.executable;
        for (const std::string& file : python.files) {
            if (!is_cuda_library(file)) continue;
            bundled_.insert(library_stem(file) + std::to_string(library_major(file)));
            surroundings_.files.push_back(file);
        }
        // PyTorch loads this one first, and so decides for all that come after it.
        const auto first = std::ranges::find(python.files, "libtorch_global_deps.so", file_name);
        if (first == python.files.end()) return;
        const LibrarySearch search(surroundings_, *first);
        for (const std::string& name : read_linkage(*first).needed) {
            if (const auto copies = search.on_path(name); !copies.empty()) loaded_first_.emplace(name, copies.front());
        }
    }

    // Gives the libraries other than NVIDIA's that a named file would load.
    std::vector<std::string> link(CudaBinary& binary, bool is_pythons) {
        const std::string& path = binary.code.binary;
        Surroundings surroundings = surroundings_;
        if (!is_pythons) surroundings = {surroundings_.variables, surroundings_.working_folder, path};
        const LibrarySearch search(surroundings, path);
        std::vector<std::string> others;
        for (const std::string& name : read_linkage(path).needed) {
            if (is_driver_library(name) || contains(name, "/") || (!is_cuda_library(name) && is_pythons)) continue;
            if (library_stem(name) == "libcudart") binary.runtime = name;
            const bool is_decided = is_pythons && loaded_first_.contains(name);
            const auto copies = is_decided ? std::vector{loaded_first_.at(name)} : search.on_path(name);
            if (is_cuda_library(name)) {
                binary.needs_cuda_library = true;
                check(binary, name, copies, surroundings);
            } else if (!copies.empty()) {
                others.push_back(copies.front().path);
            }
        }
        // NVIDIA's libraries and PyTorch's are judged by the shared runtime that comes with them.
        const bool is_own = binary.code.owner == GpuCode::Owner::user || binary.code.owner == GpuCode::Owner::package;
        if (binary.runtime.empty() && (binary.was_named || (is_own && !binary.groups.empty())))
            binary.static_runtime = static_runtime_of(path);
        return others;
    }

private:
    void check(CudaBinary& binary, const std::string& name, const std::vector<LibraryFile>& copies,
               const Surroundings& surroundings) {
        LoadFailure failure{.library = name, .needed_by = binary.code.binary};
        if (copies.empty()) {
            // Packages load the libraries of NVIDIA's wheels themselves, by their paths.
            if (!surroundings.files.empty() &&
                bundled_.contains(library_stem(name) + std::to_string(library_major(name))))
                return;
        } else {
            failure.found = copies.front();
            if (linked_.insert(name).second) machine_.libraries.push_back(copies.front());
            // A preload that is of no release stands in for the library on purpose, and need not be whole.
            if (copies.front().route == LibraryFile::Route::preload && !contains(copies.front().version, ".")) return;
            failure.symbol = first_lacking(binary.code.binary, name, copies.front().path);
            if (failure.symbol.empty()) return;
        }
        if (investigate(failure, surroundings)) binary.load_failures.push_back(std::move(failure));
    }

    std::string first_lacking(const std::string& user, const std::string& name, const std::string& provider) {
        if (imports_.first != user) imports_ = {user, imports_of(user)};
        const auto [exports, is_new] = exports_.try_emplace(provider);
        if (is_new) exports->second = exports_of(provider);
        for (const Import& symbol : imports_.second) {
            // NCCL alone gives its symbols no version.
            const bool is_from_there =
                symbol.library == name ||
                (symbol.library.empty() && library_stem(name) == "libnccl" && stem_of_symbol(symbol.name) == "libnccl");
            if (is_from_there && !exports->second.contains(symbol.name)) return symbol.name;
        }
        return "";
    }

    Surroundings surroundings_;
    Machine& machine_;
    std::set<std::string> bundled_, linked_;
    std::map<std::string, LibraryFile> loaded_first_;
    std::map<std::string, std::set<std::string>> exports_;
    std::pair<std::string, std::vector<Import>> imports_;
};

bool uses_cuda(const CudaBinary& binary) { return !binary.groups.empty() || binary.needs_cuda_library; }

// A package may hold thousands of cubins, each for one GPU. They are judged together.
void add_loose_file(std::vector<CudaBinary>& binaries, const std::string& path, const std::vector<FatBinary>& code) {
    const std::string package = package_folder(path);
    const std::string name =
        (package.empty() || package == path ? fs::path(path).parent_path().string() : package) + "/";
    auto known = std::ranges::find(binaries, name, [](const CudaBinary& one) { return one.code.binary; });
    if (known == binaries.end()) known = binaries.insert(known, {.code = owner_of(path)});
    known->code.binary = name;
    ++known->loose_files;
    add_code(*known, code);
}

void add_environment(Evidence& evidence, const PythonEnvironment& python, Linker& linker, Progress& progress) {
    Checkup& checkup = *evidence.checkup;
    for (std::size_t index = 0; index < python.files.size(); ++index) {
        const std::string& path = python.files[index];
        if (Process& process = evidence.process; process.pytorch_version.empty()) {
            process.pytorch_version = pytorch_version_of(path);
            if (!process.pytorch_version.empty()) process.packages = package_versions(path);
        }
        try {
            const BinaryFile file = open_in_scan(path, index, python.files.size(), progress);
            if (path.ends_with(".cubin") || path.ends_with(".fatbin")) {
                add_loose_file(checkup.binaries, path, read_gpu_images(file));
            } else if (file.read_up_to(0, SELFMAG) == ELFMAG) {  // not a script for the shell or the linker
                CudaBinary binary{.code = owner_of(path)};
                add_code(binary, read_gpu_images(file));
                linker.link(binary, true);
                if (uses_cuda(binary)) checkup.binaries.push_back(std::move(binary));
            }
        } catch (const UserError& error) {
            evidence.gaps.push_back(fmt::format("{} was not checked: {}", path, error.what()));
        }
    }
}

}  // namespace

void add_binaries(Evidence& evidence, const std::vector<std::string>& named, const PythonEnvironment& python,
                  Progress& progress) {
    Checkup& checkup = *evidence.checkup;
    Linker linker(python, evidence.machine);
    std::vector<std::string> paths = named;
    std::set<fs::path> seen;
    for (std::size_t index = 0; index < paths.size(); ++index) {
        const std::string path = paths[index];
        if (!seen.insert(real_path(path)).second) continue;
        CudaBinary binary{.code = owner_of((working_folder() / path).lexically_normal()),
                          .was_named = index < named.size()};
        try {
            add_code(binary, read_gpu_images(open_in_scan(path, index, paths.size(), progress)));
        } catch (const UserError& error) {
            if (binary.was_named) throw UserError(fmt::format("cannot read {}: {}", path, error.what()));
        }
        std::ranges::copy(linker.link(binary, !python.executable.empty() && contains(file_name(path), ".so")),
                          std::back_inserter(paths));
        // What a library needs may come from the RPATH of the program that loads it.
        if (!binary.was_named) binary.load_failures.clear();
        if (binary.was_named || uses_cuda(binary)) checkup.binaries.push_back(std::move(binary));
    }
    PythonEnvironment rest = python;
    std::erase_if(rest.files, [&](const std::string& path) { return !seen.empty() && seen.contains(real_path(path)); });
    add_environment(evidence, rest, linker, progress);
}

}  // namespace cudiag

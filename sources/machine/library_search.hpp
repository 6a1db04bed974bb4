// Follows the dynamic loader's search, as ld.so(8) describes it, without loading anything.
#pragma once

#include "cudiag/evidence/machine.hpp"
#include "support/system/self.hpp"
#include "support/text/text.hpp"

namespace cudiag {

// What a search depends on besides the file that asks.
struct Surroundings {
    Variables variables;
    fs::path working_folder;
    std::string executable;          // empty if it is not known
    std::vector<std::string> files;  // of the process: its binaries and its Python sources
};

// This process's own variables and folder.
Surroundings own_surroundings();

bool leads_to_stub(const fs::path& path);

class LibrarySearch {
public:
    // `asker` is the library that needs or opens the file; empty for the executable.
    LibrarySearch(const Surroundings& surroundings, const std::string& asker);

    // In the loader's order, so it takes the first.
    std::vector<LibraryFile> on_path(const std::string& name) const;

    // Where toolkits, conda and pip put CUDA's libraries. This and the next leave stubs out.
    std::vector<LibraryFile> off_path(const std::string& name) const;
    std::vector<LibraryFile> other_versions(const std::string& name) const;

    // For a file that the process has loaded.
    LibraryFile explain(const std::string& path) const;

    std::vector<std::string> folders_before_system() const;

private:
    struct Place {
        fs::path folder;
        LibraryFile route;
    };

    std::vector<Place> places_of(const std::string& list, const LibraryFile& route) const;
    std::vector<fs::path> usual_folders() const;
    std::string variable_of(const std::string& name) const { return text_named(surroundings_.variables, name); }
    std::vector<std::string> preloads() const;

    const Surroundings& surroundings_;
    std::vector<Place> places_;
};

}  // namespace cudiag

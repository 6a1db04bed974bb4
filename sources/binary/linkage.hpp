// What a binary asks of the dynamic loader, read from the file. A file that cannot be read asks for nothing.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace cudiag {

struct Linkage {
    bool is_loadable = false;  // by a 64-bit process
    std::vector<std::string> needed;
    std::string search_path;  // its RUNPATH, or else its RPATH
    bool is_runpath = false;  // so LD_LIBRARY_PATH comes first
};

Linkage read_linkage(const std::string& path);

// Weak ones are left out.
struct Import {
    std::string name;
    std::string library;  // empty if the symbol has no version
};

std::vector<Import> imports_of(const std::string& path);
std::set<std::string> exports_of(const std::string& path);

}  // namespace cudiag

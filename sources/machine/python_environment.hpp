// The files of a Python environment that may hold GPU code. No package is imported.
#pragma once

#include "support/system/terminal.hpp"

namespace cudiag {

struct PythonEnvironment {
    std::string executable, version;
    std::vector<std::string> files;
    bool is_complete = true;  // else the search stopped at its limit
};

constexpr std::size_t most_entries_searched = 2'000'000;

// `python` is an interpreter, by its path or its name, or an environment's folder. Throws UserError.
PythonEnvironment read_python_environment(const std::string& python, Progress& progress);

}  // namespace cudiag

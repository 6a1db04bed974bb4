// Reads what files need of a GPU and of CUDA's libraries.
#pragma once

#include "cudiag/evidence.hpp"
#include "sources/machine/python_environment.hpp"
#include "support/system/terminal.hpp"

namespace cudiag {

// Adds to the check-up those of the environment's files that use CUDA, every named file, and the libraries with GPU
// code that the named ones are linked with. Throws UserError if a named file cannot be read.
void add_binaries(Evidence& evidence, const std::vector<std::string>& named, const PythonEnvironment& python,
                  Progress& progress);

}  // namespace cudiag

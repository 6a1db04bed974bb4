// Whose a library is, and the versions of libraries and Python packages, from the files around them. Nothing is loaded
// or run.
#pragma once

#include <map>
#include <string>

#include "cudiag/evidence/machine.hpp"

namespace cudiag {

// From the wheel that installed it, else from its real name: libcudart.so.13.0.96. Empty if neither tells.
std::string library_version(const std::string& path);

// The distributions that the package of this file comes from, with their versions.
std::map<std::string, std::string> package_versions(const std::string& path);

// Whether the file belongs to a Python package that drives GPUs.
bool is_gpu_framework(const std::string& path);

// Whose file it is, without its architectures.
GpuCode owner_of(const std::string& binary);

// "2.11.0+cu130" for a file of an installed PyTorch, else empty.
std::string pytorch_version_of(const std::string& binary);

}  // namespace cudiag

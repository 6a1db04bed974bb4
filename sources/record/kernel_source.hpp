// What a kernel's source says and its debug information does not: nvcc renames the parameters of the host's function.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cudiag {

struct KernelSource {
    std::vector<std::string> parameters;  // an unnamed one is empty
    bool declares_dynamic_shared = false;
};

// Of the last definition of `name` that begins at or before that line. Empty if none is found.
KernelSource read_kernel_source(std::string text, const std::string& name, int line);

}  // namespace cudiag

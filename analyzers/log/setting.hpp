// What follows from the versions and the GPU that a text names.
#pragma once

#include "cudiag/finding.hpp"

namespace cudiag {

// Whether the framework was built with a CUDA release that cannot compile for the GPU.
bool build_cannot_know_gpu(const Evidence& evidence);

// Adds what bears on the finding's cause. True if that settles it, and has replaced the summary and the fixes.
bool describe_setting(Finding& finding, const Evidence& evidence);

// Quotes the lines that gave these values.
void cite(Finding& finding, const Output& output, std::initializer_list<const char*> names);

}  // namespace cudiag

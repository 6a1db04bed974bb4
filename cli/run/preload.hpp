// How this installation's shim gets into a program.
#pragma once

#include "support/system/programs.hpp"
#include "support/system/self.hpp"

namespace cudiag {

constexpr const char* shim_name = "libcudiag.so";

// What LD_PRELOAD names, less any shim.
Words other_preloads();

// What to set so that programs load this installation's libcudiag.so, beside what they preload now. Throws UserError.
Variables shim_variables();
void add_shim_to_environment();

}  // namespace cudiag

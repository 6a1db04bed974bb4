// How this installation's shim gets into a program.
#pragma once

#include "support/system/programs.hpp"
#include "support/system/self.hpp"

namespace cudiag {

constexpr const char* shim_name = "libcudiag.so";
constexpr const char* relay_hooks_name = "libcudiag-relay.so";

// What LD_PRELOAD names, less any library of cudiag's.
Words other_preloads();

// What to set so that programs load this installation's libcudiag.so, beside what they preload now. Throws UserError.
Variables shim_variables();
void add_shim_to_environment();

// After the shim. The relay does without them if they are not installed.
void add_relay_hooks_to_environment(const std::string& link);
bool has_relay_hooks(pid_t process);

}  // namespace cudiag

// C++ names and places in a program, cut down to what a person can read.
#pragma once

#include <string>
#include <string_view>

#include "cudiag/evidence/calls.hpp"
#include "cudiag/evidence/dump.hpp"

namespace cudiag {

// A name that is not mangled comes back as it is.
std::string demangle(const std::string& symbol);

// Without return type, template arguments and parameters: at::native::fill.
std::string qualified_name(std::string_view signature);

// The last part of that: fill.
std::string base_name(std::string_view signature);

// Keeps short template arguments, and of long ones the operation or the functor that they name.
Kernel kernel_from_symbol(const std::string& symbol);

// One of PyTorch's that serves many operations, so that its name says little.
bool is_generic_kernel(std::string_view name);

// The name that programs write: cublasCreate for cublasCreate_v2.
std::string documented_name(std::string_view api_symbol);

// "train.py:41", the function and its binary when there is no line, or "solver+0x1a2b" when there is no name either.
std::string place_of(const Frame& frame);
std::string place_of(const Site& site);
// "k.cu:3 in fetch", or with no line table "fetch+0x60"; empty if the code is not known.
std::string place_of(const DeviceCode& code);

// For a site that stands for several places which share only the user's line.
void keep_only_users_line(Site& site);

bool is_interpreter(const Frame& frame);

// The interpreter's frames, and those by which PyTorch gets from a call to its kernel or to a module's forward().
bool only_passes_call_on(const Frame& frame);

}  // namespace cudiag

// The functions by which the companion reads and writes the record. python/companion/shim.pyi describes them.
#pragma once

#include <span>
#include <string_view>

#include "companion/api.hpp"

namespace cudiag::shim {

std::span<const PythonFunction> channel_functions();

// The text of python/companion/MODULE.py; null if there is none.
const char* companion_source(std::string_view module);

}  // namespace cudiag::shim

// Finds the function that a linked call would have reached without the shim.
#pragma once

namespace cudiag::shim {

// The definition that every caller sees, if there is one. With a null `version`, any will do.
void* global_target(const char* name, const char* version);

// The definition in a library opened with RTLD_LOCAL. Of several, the one that `caller` was linked to.
void* local_target(const char* name, const char* version, const void* caller);

// A function of the loaded library that also holds `sibling`.
void* function_beside(const void* sibling, const char* name);

}  // namespace cudiag::shim

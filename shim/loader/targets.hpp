// Where a hooked call goes on to, and which other preloaded libraries stand in its way.
#pragma once

namespace cudiag::shim {

// The definition that every caller sees, if there is one. With a null `version`, any will do.
void* global_target(const char* name, const char* version);

// The definition in a library opened with RTLD_LOCAL. Of several, the one that `caller` was linked to.
void* local_target(const char* name, const char* version, const void* caller);

// A function of the loaded library that also holds `sibling`.
void* function_beside(const void* sibling, const char* name);

// These give the file, or null. One that the loader ranks above the shim can hide calls from it.
const char* layer_ahead();
const char* layer_beneath();

}  // namespace cudiag::shim

// CUDA's libraries that the program could not load. It asks dlerror() why, so dlopen() needs no hook.
#pragma once

namespace cudiag::shim {

bool is_about_cuda_library(const char* message);
void record_loader_failure(const char* message);

// A hook makes its name look present, so a file that the loader would have refused gets as far as calling it.
void record_absent_function(const char* name, const void* caller);

}  // namespace cudiag::shim

// Other preloaded libraries that stand in for CUDA's functions, as those that share a GPU between jobs do.
#pragma once

namespace cudiag::shim {

// These give the file, or null. One that the loader ranks above the shim can hide calls from it.
const char* layer_ahead();
const char* layer_beneath();

}  // namespace cudiag::shim

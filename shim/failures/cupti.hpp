// The opt-in layer that sees runtime calls inside a statically linked cudart.
#pragma once

namespace cudiag::shim {

// Called after the program's cuInit(). If CUPTI cannot be used, it says so once.
void start_cupti();

}  // namespace cudiag::shim

// Where CUDA was initialised. It is kept outside the record, because a forked child starts a record of its own.
#pragma once

namespace cudiag::shim {

void remember_init_site();

// Does nothing in the process that initialised CUDA itself.
void record_ancestors_init_site();

}  // namespace cudiag::shim

// With no `cudiag run`, nobody else hears the Ctrl-C or the SIGTERM that ends a hang.
#pragma once

#include "record/writer.hpp"

namespace cudiag::shim {

// In pairs, around a wait for work that has already outlasted `sync`'s deadline. `read_markers` runs in a signal
// handler.
void watch_for_interruption(Callback read_markers);
void stop_watching_for_interruption();

void reset_interruption_after_fork();

}  // namespace cudiag::shim

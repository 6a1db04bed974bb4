// The end of a context: by the program's wish, or by a fault.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

void on_destroy_context(Call& call);
void on_release_primary_context(Call& call);
void on_reset_device(Call& call);

// At the first fault: puts in the record how far each stream came, and which belong to contexts that live on.
void record_state_of_streams(Word current_context);

}  // namespace cudiag::shim

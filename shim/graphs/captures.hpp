// Remembers what goes into each graph capture.
#pragma once

#include "calls/call.hpp"
#include "driver/handles.hpp"

namespace cudiag::shim {

// Returns where the program is.
record::Site add_to_capture(Word capture, record::Ref kernel, WaitsFor waits_for);

void on_begin_capture(Call& call);
void on_end_capture(Call& call);

void on_stream_destroy(Call& call);  // which ends its capture too
// For a call that has just failed with a capture error: this thread's capture, or else another's.
record::CaptureInProgress concerned_capture(std::string_view function);

}  // namespace cudiag::shim

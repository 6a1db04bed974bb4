// Events tie streams together, and tell the program how far one has come. The record learns both at no cost to the GPU.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

void on_event_record(Call& call);
void on_event_wait(Call& call);  // by the host
void on_stream_wait_event(Call& call);
void on_event_destroy(Call& call);

// For an event that another process, a graph, a launch or a whole context may record unseen.
void distrust_event(Word event);

template <std::size_t Event>
void on_share_event(Call& call) {
    if (call.forward()) distrust_event(call.argument(Event));
}

void on_open_shared_event(Call& call);

}  // namespace cudiag::shim

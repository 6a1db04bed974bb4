// The program's own waits, which clear the work before them of suspicion, and whatever else orders a stream's work.
#pragma once

#include "calls/call.hpp"
#include "streams/order.hpp"

namespace cudiag::shim {

void on_stream_wait(Call& call);
void on_context_wait(Call& call);

void on_create_stream(Call& call);  // (result, flags, ...)
void on_create_blocking_stream(Call& call);

void on_host_function(Call& call);
void on_wait_for_value(Call& call);

// The runtime gives a thread its context during the thread's first call.
bool can_find_stream(const Call& call);

// An operation that is no launch, but that later launches wait for. Make it before the call.
class HoldUp : Pinned {
public:
    explicit HoldUp(Word handle);

    // Returns its ticket, or 0 if it has none, as in a capture.
    Word note_enqueued();
    record::Stream& stream() const { return *stream_; }

private:
    Word handle_;
    record::Stream* stream_ = nullptr;
    ImplicitOrder implicit_;
};

}  // namespace cudiag::shim

// Shows in the record that the program is waiting for the GPU, so that a hang can be seen from outside.
#pragma once

#include "calls/call.hpp"
#include "streams/state.hpp"

namespace cudiag::shim {

enum class Waits : std::uint8_t {
    perhaps,  // a copy or a free, or a wait for only a part of the stream
    surely,   // for all that is in the stream or the context
    never,    // a query
};

// `if_blocking`, unless the call is a query.
Waits waits_in(const Call& call, Waits if_blocking);

// Make it before the call. With no `stream` the call may wait for any of the context's, and with no `context` for any
// at all.
class ProgramWait : Pinned {
public:
    ProgramWait(const Call& call, Waits waits, record::Stream* stream, Word context = 0);
    ~ProgramWait();

private:
    const Call& call_;
    Waits waits_;
    bool watches_signals_ = false;
};

}  // namespace cudiag::shim

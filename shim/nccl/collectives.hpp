// Numbers each communicator's collectives, so that ranks can be compared without a clock.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

// The positions of the element count and the communicator among the arguments; the stream comes last.
void track_collective(Call& call, std::size_t elements, std::size_t communicator, bool is_transfer);

template <std::size_t Elements, std::size_t Communicator>
void on_collective(Call& call) {
    track_collective(call, Elements, Communicator, false);
}

inline void on_transfer(Call& call) { track_collective(call, 1, 4, true); }

void on_group_start(Call& call);
void on_group_end(Call& call);

}  // namespace cudiag::shim

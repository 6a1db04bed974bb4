// What the other layers must know of NCCL's calls.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

constexpr int nccl_invalid_argument = 4;
constexpr int nccl_in_progress = 7;

inline constinit thread_local int nccl_depth = 0;

// Some of NCCL's calls make others, which must not be counted twice, and none may be made to wait.
inline void forward_to_nccl(Call& call) {
    ++nccl_depth;
    call.forward();
    --nccl_depth;
}

inline bool is_inside_nccl() { return nccl_depth > 0; }

}  // namespace cudiag::shim

// The _ptsz and _ptds variants are generated: each calls the plain function with this flag set.
#pragma once

#include <cstdint>
#include <utility>

namespace sim {

// Each library has its own.
inline thread_local bool is_per_thread_call = false;

// No such function takes a floating-point argument, so words pass on whatever the caller put in registers and on
// the stack.
template <typename... Words>
int call_per_thread(void* function, Words... words) {
    const bool outer = std::exchange(is_per_thread_call, true);
    const int status = reinterpret_cast<int (*)(Words...)>(function)(words...);
    is_per_thread_call = outer;
    return status;
}

}  // namespace sim

// Keeps a launch's pointer arguments, to be held against the allocations if it faults.
#pragma once

#include <string_view>

#include "calls/call.hpp"

namespace cudiag::shim {

// A bit for each of the first parameters that the mangled name types as a pointer.
std::uint16_t plan_pointers(const char* mangled_name);

void keep_arguments(const record::Launch& launch, Word number, std::uint16_t plan, void* const* arguments,
                    std::string_view message);

// The cuBLAS call that this thread is in. Its launches are taken to work on that call's matrices.
inline constinit thread_local const Call* library_call = nullptr;

}  // namespace cudiag::shim

// Keeps a launch's pointer arguments, to be held against the allocations if it faults.
#pragma once

#include <string_view>

#include "calls/call.hpp"

namespace cudiag::shim {

// A bit for each of the first parameters that the mangled name types as a pointer.
std::uint16_t plan_pointers(const char* mangled_name);

void keep_arguments(const record::Launch& launch, Word number, std::uint16_t plan, void* const* arguments,
                    std::string_view message);

// While one lives, launches by this thread are taken to work on the matrices of that cuBLAS call.
class LibraryOperands : Pinned {
public:
    explicit LibraryOperands(const Call& call) { current = &call; }
    ~LibraryOperands() { current = outer_; }

    static constinit thread_local const Call* current;

private:
    const Call* outer_ = current;
};

}  // namespace cudiag::shim

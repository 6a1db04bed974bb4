// Reads a kernel's numbers and pointers out of the bytes of its parameters.
#pragma once

#include "cudiag/evidence/calls.hpp"
#include "sources/binary/declared_types.hpp"

namespace cudiag {

struct GivenParameters {
    std::vector<record::ParameterSize> sizes;
    std::string bytes;
    DeclaredKernel declared;  // may be empty
};

// Sets its scalars, its pointers and what is unread. The types come from the debug information, or else from the
// kernel's name. Where neither has them, each word that could be an address is given as one.
void decode_parameters(const GivenParameters& given, Launch& launch);

}  // namespace cudiag

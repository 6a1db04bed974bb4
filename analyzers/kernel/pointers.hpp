// How much a pointer has ahead of it, and the words for it.
#pragma once

#include "analyzers/common/draft.hpp"

namespace cudiag {

// To the end of its allocation; 0 if that is not known.
std::uint64_t bytes_ahead(const PointerArgument& pointer);

// These are 0 if what it points to is not known.
std::uint64_t element_size(const PointerArgument& pointer);
std::uint64_t elements_ahead(const PointerArgument& pointer);

// Sets the placeholders that describe a pointer and its allocation.
Draft& name_pointer(Draft& draft, const PointerArgument& pointer);

}  // namespace cudiag

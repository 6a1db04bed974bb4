// Ties a call to its module, and a call of the backward pass to its forward operation.
#pragma once

#include "record/arena.hpp"

namespace cudiag::shim {

// `site` is where this thread is now.
record::InModel place_in_model(record::Site site, const Arena& arena);

// The same, for a launch, which later ones of the backward pass may point back to.
record::InModel place_launch_in_model(record::Site site, const Arena& arena);

}  // namespace cudiag::shim

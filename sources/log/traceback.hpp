// Where in the program a message arose, from the traceback around it.
#pragma once

#include "cudiag/evidence/site.hpp"
#include "sources/log/passage.hpp"

namespace cudiag {

// Reads Python's, IPython's, rich's and pytest's frames before the phrase, Julia's after it, or else the source
// position in its own line, which is also the one native frame. Other ranks' lines are left out.
Site site_in(const Passage& passage, std::optional<int> rank);

}  // namespace cudiag

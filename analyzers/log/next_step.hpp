// How the reader of a log can learn what it does not tell, with their program and on their system.
#pragma once

#include <vector>

#include "cudiag/finding.hpp"

namespace cudiag {

struct Unknowns {
    bool cause = false, place = false;
};

void add_next_step(std::vector<Finding>& findings, Unknowns unknowns, const Output& output);

}  // namespace cudiag

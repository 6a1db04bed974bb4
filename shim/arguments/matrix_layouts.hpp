// Follows cuBLASLt's descriptors of matrices, which hold the sizes of its products.
#pragma once

#include "calls/call.hpp"

namespace cudiag::shim {

void on_make_matrix_layout(Call& call);
void on_set_matrix_layout(Call& call);
void on_destroy_matrix_layout(Call& call);

// All zero if it is not known.
record::MatrixLayout layout_of(Word descriptor);

}  // namespace cudiag::shim

// Reads the arguments of each way to start work on a GPU.
#pragma once

#include "launches/launches.hpp"

namespace cudiag::shim {

void on_driver_launch(Call& call);
void on_runtime_launch(Call& call);
void on_configured_launch(Call& call);
void on_graph_launch(Call& call);

void on_library_compute(Call& call);
void on_lt_matmul(Call& call);
void on_create_library_handle(Call& call);
void on_set_library_stream(Call& call);

}  // namespace cudiag::shim

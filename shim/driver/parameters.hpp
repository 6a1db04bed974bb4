// Finds out how large a kernel's parameters are.
#pragma once

#include "driver/handles.hpp"

namespace cudiag::shim {

// Its ParameterSizes in the record, or 0 if they are not known. `handle` is the driver's, or 0 above the driver.
record::Ref parameter_sizes(HandleInfo& kernel, Word handle);

// For a node of a graph, where the driver's handle may be one that no hook saw.
record::Ref parameter_sizes_in_graph(HandleInfo& kernel, Word handle);

}  // namespace cudiag::shim

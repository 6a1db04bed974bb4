// Which nn.Module this thread is running, from the `self` of its Python frames.
#pragma once

#include "frameworks/module_trees.hpp"

namespace cudiag::shim {

// `stack` is this thread's. A checkpointed forward pass runs again outside its model, which `earlier_model` then gives.
NamedModule running_module(Ref stack, std::uint32_t earlier_model);

}  // namespace cudiag::shim

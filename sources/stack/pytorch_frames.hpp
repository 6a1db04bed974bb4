// What PyTorch's own frames say about a call: its operation, its autograd node, and whom its thread works for.
#pragma once

#include "cudiag/evidence/site.hpp"

namespace cudiag {

// As the program or an autograd node called it: cross_entropy_loss, and not the nll_loss_forward beneath.
std::string find_operation(const std::vector<Frame>& native);

std::string find_autograd_node(const std::vector<Frame>& native);

// Whether a launch with this stack can be the forward operation of that node. A view's node has no launch of its own.
bool may_have_made(const std::vector<Frame>& native, const std::string& node);

// Whether this Python stack is inside backward() or grad().
bool calls_autograd(const std::vector<Frame>& python);

// One of the threads that run the backward pass for whoever called it.
bool is_autograd_thread(const Site& site);

bool is_recomputation(const std::vector<Frame>& python);

// Whether DistributedDataParallel made this call, for its gradients or its buffers.
bool is_called_by_ddp(const Site& site);

// Of a thread that DataParallel started, and of the one that started it.
bool is_replica_thread(const std::vector<Frame>& python);
bool calls_replicas(const std::vector<Frame>& python);

// An empty `function` stands for any.
bool passes_through(const std::vector<Frame>& python, std::string_view file, std::string_view function = {});

}  // namespace cudiag

// Tells the user's own code from frameworks, the system, and what nvcc generates.
#pragma once

#include "cudiag/evidence.hpp"

namespace cudiag {

// The innermost frame of the user's code. `kernel` is the mangled name of what was launched there, if anything.
std::optional<Frame> find_user_frame(const Site& site, const std::string& kernel);

// The mangled name of the kernel whose launch stub is on the stack; empty if there is none.
std::string kernel_of_stub(const std::vector<Frame>& native);

// Whether the stack passes through a kernel launch of the runtime.
bool is_inside_launch(const std::vector<Frame>& native);

std::string find_autograd_node(const std::vector<Frame>& native);

// Whether this Python stack is inside backward() or grad().
bool calls_autograd(const std::vector<Frame>& python);

// Of a thread that DataParallel started, and of the one that started it.
bool is_replica_thread(const std::vector<Frame>& python);
bool calls_replicas(const std::vector<Frame>& python);

bool is_nvidia_library(std::string_view path);

// The folder of the installed Python package that holds `path`; empty if none does.
std::string package_folder(const std::string& path);

}  // namespace cudiag

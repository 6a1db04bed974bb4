// Tells the user's own code from frameworks, the system, and what nvcc generates.
#pragma once

#include "cudiag/evidence/site.hpp"

namespace cudiag {

// Not a package's, the language's own, or a script that pip wrote.
bool is_users_file(std::string path);

// For a C++ file that a message names, with no binary to tell whose it is. Frameworks name their own.
bool is_users_quoted_source(const std::string& path);

// The innermost frame of the user's own Python, in a recorded stack or a printed one.
std::optional<Frame> users_python_frame(const std::vector<Frame>& python);

// For a whole stack, which has native frames too, and something to fall back on if all of the program is installed.
// `kernel` is the mangled name of what was launched there, if anything.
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

}  // namespace cudiag

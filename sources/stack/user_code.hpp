// Tells the user's own code from frameworks, the system, and what nvcc generates.
#pragma once

#include "cudiag/evidence/site.hpp"
#include "sources/stack/own_code.hpp"

namespace cudiag {

// Not a package's, the language's own, or a script that pip wrote.
bool is_users_file(std::string path);

// Inductor names the code that it generates by a hash, wherever its cache lies.
bool is_inductors_file(const std::string& path);

// As is_users_file(), unless the user has said otherwise.
bool is_users_python(const std::string& path, const OwnCode& own);

// For a C++ file that a message names, with no binary to tell whose it is. Frameworks name their own.
bool is_users_quoted_source(const std::string& path);

// The innermost frame of the user's own Python, in a recorded stack or a printed one.
std::optional<Frame> users_python_frame(const std::vector<Frame>& python,
                                        const OwnCode& own = OwnCode::from_environment());

// For a whole stack, which has native frames too, and something to fall back on if all of the program is installed.
// `kernel` is the mangled name of what was launched there, if anything.
std::optional<Frame> find_user_frame(const Site& site, const std::string& kernel,
                                     const OwnCode& own = OwnCode::from_environment());

// The next few frames of the user's outside the site's own, if that is native code: real programs launch through
// wrappers.
std::vector<Frame> find_callers(const Site& site, const std::string& kernel,
                                const OwnCode& own = OwnCode::from_environment());

// The innermost frame of a library that the site's user called, other than PyTorch and what only passes calls on.
std::optional<Frame> find_library_frame(const Site& site);

// The mangled name of the kernel whose launch stub is on the stack; empty if there is none.
std::string kernel_of_stub(const std::vector<Frame>& native);

// Whether the stack passes through a kernel launch of the runtime.
bool is_inside_launch(const std::vector<Frame>& native);

}  // namespace cudiag

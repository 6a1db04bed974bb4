// Finding and starting other programs.
#pragma once

#include <chrono>
#include <functional>

#include "support/system/files.hpp"

namespace cudiag {

using Words = std::vector<std::string>;

// As a shell finds it. Links stay as they are: a virtual environment's python is one.
std::optional<fs::path> find_program(const std::string& name);

// The earliest on PATH with any of these names. The user did not ask for it, so relative folders do not count.
std::optional<fs::path> find_installed_program(const Words& names);

// These two throw std::system_error if the command cannot be started. `prepare` runs in the child.
pid_t start_program(Words command, const std::function<void()>& prepare);
[[noreturn]] void become_program(Words command);

struct Pipe {
    Pipe();  // throws UserError

    Descriptor reader, writer;
};

// Reads until the other end closes, which gives true, or until the deadline or a megabyte.
bool read_until(int pipe, std::chrono::steady_clock::time_point deadline, std::string& bytes);

// Kills the child unless it has ended, and gives its wait status. One that SIGKILL does not end is left behind.
int end_child(pid_t child);

// As a shell gives it: the exit status, or 128 and the signal.
int shell_status(int wait_status);

struct Finished {
    std::string printed;  // to stdout and stderr
    bool was_in_time = false;
    int status = 0;  // as a shell gives it
};

// Runs the command with no input. Throws UserError if it cannot be started.
Finished run_program(const Words& command, std::chrono::seconds patience, const std::function<void()>& prepare = {});

}  // namespace cudiag

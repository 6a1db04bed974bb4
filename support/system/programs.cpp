#include "support/system/programs.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "support/system/self.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Clock = std::chrono::steady_clock;

std::optional<fs::path> first_program(const Words& folders, const Words& names) {
    for (const std::string& folder : folders) {
        for (const std::string& name : names) {
            fs::path path = working_folder() / folder / name;
            if (is_file(path) && access(path.c_str(), X_OK) == 0) return path;
        }
    }
    return std::nullopt;
}

bool has_ended_by(pid_t child, Clock::time_point deadline, int& status) {
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (Clock::now() >= deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
}

}  // namespace

std::optional<fs::path> find_program(const std::string& name) {
    return first_program(contains(name, "/") ? Words{""} : split(variable("PATH"), ':'), {name});
}

std::optional<fs::path> find_installed_program(const Words& names) {
    Words folders = split(variable("PATH"), ':');
    std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
    return first_program(folders, names);
}

void become_program(Words command) {
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
    execvp(arguments[0], arguments.data());
    throw std::system_error(errno, std::generic_category());
}

pid_t start_program(Words command, const std::function<void()>& prepare) {
    Pipe errors;
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category());
    if (child == 0) {
        try {
            if (prepare) prepare();
            become_program(std::move(command));
        } catch (const std::system_error& error) {
            write_all(errors.writer.get(), std::to_string(error.code().value()));
            _exit(EXIT_FAILURE);
        }
    }
    errors.writer.reset();
    const auto error = parse_integer(read_from(errors.reader.get(), 16));
    if (!error) return child;
    waitpid(child, nullptr, 0);
    throw std::system_error(static_cast<int>(*error), std::generic_category());
}

Pipe::Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw UserError("cannot make a pipe: " + error_text());
    // Neither may take the place of a closed standard descriptor, which a child would then overwrite.
    for (const auto& [end, kept] : {std::pair(ends[0], &reader), std::pair(ends[1], &writer)})
        *kept =
            Descriptor(end > STDERR_FILENO ? end : fcntl(Descriptor(end).get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

bool read_until(int pipe, Clock::time_point deadline, std::string& bytes) {
    constexpr std::size_t most_bytes = 1 << 20;
    while (bytes.size() < most_bytes) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
        pollfd watched{pipe, POLLIN, 0};
        const int ready = poll(&watched, 1, static_cast<int>(std::max<std::int64_t>(left, 0)));
        if (ready == 0) return false;
        std::array<char, 4096> part{};
        const ssize_t count = ready > 0 ? read(pipe, part.data(), part.size()) : -1;
        if (count == 0 || (count < 0 && errno != EINTR)) return true;
        if (count > 0) bytes.append(part.data(), static_cast<std::size_t>(count));
    }
    return false;
}

int end_child(pid_t child) {
    int status = 0;
    if (has_ended_by(child, Clock::now(), status)) return status;
    kill(child, SIGKILL);
    has_ended_by(child, Clock::now() + std::chrono::milliseconds(500), status);
    return status;
}

int shell_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Finished run_program(const Words& command, std::chrono::seconds patience, const std::function<void()>& prepare) {
    std::signal(SIGCHLD, SIG_DFL);  // if it was ignored, there would be no status to wait for
    Pipe output;
    try {
        const pid_t child = start_program(command, [&] {
            for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) dup2(output.writer.get(), standard);
            close(STDIN_FILENO);
            open("/dev/null", O_RDONLY);
            if (prepare) prepare();
        });
        output.writer.reset();
        Finished finished;
        const Clock::time_point deadline = Clock::now() + patience;
        int status = 0;
        finished.was_in_time =
            read_until(output.reader.get(), deadline, finished.printed) && has_ended_by(child, deadline, status);
        finished.status = shell_status(finished.was_in_time ? status : end_child(child));
        return finished;
    } catch (const std::system_error& error) {
        throw UserError(error.code().message());
    }
}

}  // namespace cudiag

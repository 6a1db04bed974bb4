#include "cli/run/relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <array>

#include "analyzers/log/rules.hpp"

namespace cudiag {
namespace {

// More than a pipe or a terminal holds, so all that the command wrote is read, yet a busy daemon cannot keep us.
constexpr ssize_t most_drained = 2 << 20;

bool is_same_file(int one, int other) {
    struct stat first {};
    struct stat second {};
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

}  // namespace

Relay::Relay() : stop_(eventfd(0, EFD_CLOEXEC)), reader_(message_rules()) {
    if (fcntl(STDERR_FILENO, F_GETFD) != 0) return;  // it was closed, and stays so for the command
    is_terminal_ = isatty(STDERR_FILENO) != 0;
    if (is_terminal_) {
        if (!open_terminal()) source_.reset();
    } else if (std::array<int, 2> ends{}; pipe2(ends.data(), O_CLOEXEC) == 0) {
        source_ = Descriptor(ends[0]);
        child_end_ = Descriptor(ends[1]);
        // With 2>&1, relaying one of the two would change the order of their lines.
        carries_stdout_ = is_same_file(STDOUT_FILENO, STDERR_FILENO);
    }
    if (source_.is_open()) fcntl(source_.get(), F_SETFL, O_NONBLOCK);
}

bool Relay::open_terminal() {
    source_ = Descriptor(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    std::array<char, 64> name{};
    if (!source_.is_open() || unlockpt(source_.get()) != 0 || ptsname_r(source_.get(), name.data(), name.size()) != 0)
        return false;
    child_end_ = Descriptor(open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    termios modes{};
    if (!child_end_.is_open() || tcgetattr(STDERR_FILENO, &modes) != 0) return false;
    modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);  // the real terminal translates newlines
    tcsetattr(child_end_.get(), TCSANOW, &modes);
    copy_window_size();
    return true;
}

void Relay::attach_child() const {
    if (!source_.is_open()) return;
    dup2(child_end_.get(), STDERR_FILENO);
    if (carries_stdout_) dup2(child_end_.get(), STDOUT_FILENO);
}

void Relay::start() {
    child_end_.reset();
    if (source_.is_open()) thread_ = std::thread([this] { relay_until_told(); });
}

void Relay::copy_window_size() const {
    winsize size{};
    if (is_terminal_ && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0) ioctl(source_.get(), TIOCSWINSZ, &size);
}

// The bytes relayed; 0 once nothing more can come or go, and -1 if nothing is waiting.
ssize_t Relay::relay_once() {
    std::array<char, 1 << 16> buffer;
    const ssize_t count = read(source_.get(), buffer.data(), buffer.size());
    if (count < 0) return errno == EAGAIN || errno == EINTR ? -1 : 0;
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
    const bool reader_left = !write_all(STDERR_FILENO, bytes) && errno == EPIPE;
    reader_.add(bytes);
    return reader_left ? 0 : count;
}

void Relay::relay_until_told() {
    std::array<pollfd, 2> watched{{{source_.get(), POLLIN, 0}, {stop_.get(), POLLIN, 0}}};
    while (poll(watched.data(), watched.size(), -1) < 0 || watched[1].revents == 0) {
        const std::lock_guard guard(lock_);
        if (relay_once() != 0) continue;
        if (!is_terminal_) source_.reset();  // the command then finds its pipe closed, as it would have
        return;
    }
}

void Relay::hand_over_to_background() {
    if (fork() != 0) return;
    // It holds nothing but stderr, and ends with the last writer.
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    pollfd readable{source_.get(), POLLIN, 0};
    while (relay_once() != 0) poll(&readable, 1, -1);
    _exit(0);
}

ssize_t Relay::drain() {
    ssize_t count = source_.is_open() ? 1 : 0;
    for (ssize_t drained = 0; count > 0 && drained < most_drained; drained += count) count = relay_once();
    return count;
}

Output Relay::so_far() {
    const std::lock_guard guard(lock_);
    drain();
    return OutputReader(reader_).finish();
}

Output Relay::finish() {
    eventfd_write(stop_.get(), 1);
    if (thread_.joinable()) thread_.join();
    if (drain() != 0) hand_over_to_background();
    return reader_.finish();
}

}  // namespace cudiag

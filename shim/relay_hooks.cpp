// libcudiag-relay.so, which `cudiag run` preloads beside the shim when stderr is a terminal or a file. The command
// writes to a stand-in, so that its text can be read; whatever else it asks of the stand-in is done to the real thing.
// Programs call these in signal handlers and while the heap is being set up, so nothing here allocates or locks.

#undef _FORTIFY_SOURCE  // it would define open()

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/support.hpp"
#include "cudiag/relay_link.hpp"
#include "loader/libc.hpp"

namespace cudiag::shim {
namespace {

constexpr auto terminal_queries = std::to_array<unsigned long>(
    {TCGETS, TIOCGWINSZ, TIOCSWINSZ, TIOCGPGRP, TIOCGSID, TIOCNOTTY, TIOCSTI, TCFLSH, TCXONC});
// These must not overtake the text that was written before them.
constexpr auto terminal_changes = std::to_array<unsigned long>({TCSETS, TCSETSW, TCSETSF, TCSBRK, TIOCSPGRP});

struct Link {
    std::array<char, 32> socket;
    unsigned long long device, inode;
    long long stamp;
    std::array<char, 64> stand_in, terminal;
};

constinit Link relay{};
constinit int lent = -1;  // the descriptor that is the real terminal for now

constinit LibcFunction<int(const char*, int, ...)> real_open("open"), real_open64("open64");
constinit LibcFunction<int(int, unsigned long, ...)> real_ioctl("ioctl");
constinit LibcFunction<int(int, termios*)> real_tcgetattr("tcgetattr");
constinit LibcFunction<int(int, int, const termios*)> real_tcsetattr("tcsetattr");
constinit LibcFunction<pid_t(int)> real_tcgetpgrp("tcgetpgrp"), real_tcgetsid("tcgetsid");
constinit LibcFunction<int(int, pid_t)> real_tcsetpgrp("tcsetpgrp");
constinit LibcFunction<int(int, int)> real_tcflush("tcflush"), real_tcflow("tcflow"), real_flock("flock");
constinit LibcFunction<int(int)> real_tcdrain("tcdrain"), real_fsync("fsync"), real_fdatasync("fdatasync");
constinit LibcFunction<char*(int)> real_ttyname("ttyname");
constinit LibcFunction<int(int, char*, std::size_t)> real_ttyname_r("ttyname_r");

[[gnu::constructor]] void read_link() {
    const KeepErrno keep_errno;
    const char* words = getenv(relay_link::variable);
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): a wrong number matches no descriptor
    if (words == nullptr || sscanf(words, "%31s %llu %llu %lld %63s %63s", relay.socket.data(), &relay.device,
                                   &relay.inode, &relay.stamp, relay.stand_in.data(), relay.terminal.data()) < 4)
        relay = {};
}

bool relays_a_terminal() { return relay.terminal[0] != '\0'; }

bool is_stand_in(int descriptor) {
    const KeepErrno keep_errno;
    struct stat info {};
    if (relay.socket[0] == '\0' || fstat(descriptor, &info) != 0) return false;
    return info.st_dev == relay.device && info.st_ino == relay.inode && relay_link::stamp_of(info) == relay.stamp &&
           (!relays_a_terminal() || isatty(descriptor) != 0);
}

// The real stderr, once all earlier text has arrived there.
class CaughtUp : Pinned {
public:
    CaughtUp() {
        const KeepErrno keep_errno;
        sockaddr_un address{.sun_family = AF_UNIX};
        const std::size_t length = std::strlen(relay.socket.data());
        std::memcpy(&address.sun_path[1], relay.socket.data(), length);
        const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
        const long opened = syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        pollfd link{static_cast<int>(opened), POLLIN, 0};
        timespec patience{.tv_sec = 1};  // the relay may be stopped, and a key or a signal must not wait for it
        if (syscall(SYS_connect, link.fd, &address, size) == 0 && relay_link::is_own_peer(link.fd) &&
            TEMP_FAILURE_RETRY(syscall(SYS_ppoll, &link, 1L, relays_a_terminal() ? &patience : nullptr, nullptr, 0L)) ==
                1)
            answer_.receive(link.fd);
        close(link.fd);
    }
    ~CaughtUp() {
        const KeepErrno keep_errno;
        close(answer_.descriptor());
    }

    int error() const { return answer_.error(); }
    int or_else(int descriptor) const { return answer_.descriptor() >= 0 ? answer_.descriptor() : descriptor; }

private:
    relay_link::Answer answer_;
};

void let_text_arrive() {
    if (relays_a_terminal()) const CaughtUp caught_up;
}

// The real terminal if the descriptor stands in for it, and else the descriptor itself.
class Behind : Pinned {
public:
    explicit Behind(int descriptor) : descriptor_(descriptor) {
        if (!relays_a_terminal() || !is_stand_in(descriptor)) return;
        const KeepErrno keep_errno;
        opened_ = real_open.get()(relay.terminal.data(), O_RDWR | O_NOCTTY | O_CLOEXEC);
        // After `su`, the terminal's own name is another user's.
        if (opened_ < 0) opened_ = real_open.get()("/dev/tty", O_RDWR | O_CLOEXEC);
    }
    ~Behind() {
        const KeepErrno keep_errno;
        if (is_other()) close(opened_);
    }

    bool is_other() const { return opened_ >= 0; }
    int get() const { return is_other() ? opened_ : descriptor_; }

private:
    int descriptor_, opened_ = -1;
};

void replace(int descriptor, int with) { dup3(with, descriptor, fcntl(descriptor, F_GETFD) > 0 ? O_CLOEXEC : 0); }

// `more`, and an editor whose input is a pipe, take their keys from stderr. They have the real terminal there for as
// long as they ask for single keys. Curses sets its modes through stdout, but reads stdin.
void lend_for_keys(int descriptor, const Behind& terminal, const termios& modes) {
    const KeepErrno keep_errno;
    const bool wants_keys = (modes.c_lflag & ICANON) == 0;
    if (wants_keys && terminal.is_other() && descriptor != STDOUT_FILENO) {
        replace(descriptor, terminal.get());
        lent = descriptor;
    } else if (!wants_keys && descriptor == lent) {
        const int stand_in = real_open.get()(relay.stand_in.data(), O_RDWR | O_NOCTTY | O_CLOEXEC);
        if (is_stand_in(stand_in)) replace(descriptor, stand_in);
        close(stand_in);
        lent = -1;
    }
}

bool stands_in_for_file(int descriptor) { return !relays_a_terminal() && is_stand_in(descriptor); }

int synchronise(int descriptor, int (*real)(int)) {
    if (!stands_in_for_file(descriptor)) return real(descriptor);
    const CaughtUp file;
    if (file.error() == 0) return real(file.or_else(descriptor));
    errno = file.error();
    return -1;
}

// What is written to /dev/tty does not pass the relay.
int opened(const char* path, int descriptor) {
    if (descriptor >= 0 && std::strcmp(path, "/dev/tty") == 0) let_text_arrive();
    return descriptor;
}

bool takes_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

}  // namespace

// NOLINTBEGIN(cert-dcl50-cpp, readability-inconsistent-declaration-parameter-name): libc's signatures
#pragma GCC visibility push(default)
extern "C" {

int ioctl(int descriptor, unsigned long request, ...) noexcept {
    va_list rest;
    va_start(rest, request);
    void* argument = va_arg(rest, void*);
    va_end(rest);
    const bool is_change = std::ranges::count(terminal_changes, request) > 0;
    if (!is_change && std::ranges::count(terminal_queries, request) == 0)
        return real_ioctl.get()(descriptor, request, argument);
    if (is_change) let_text_arrive();
    return real_ioctl.get()(Behind(descriptor).get(), request, argument);
}

int tcsetattr(int descriptor, int when, const termios* modes) noexcept {
    let_text_arrive();
    const Behind terminal(descriptor);
    const int result = real_tcsetattr.get()(terminal.get(), when, modes);
    if (result == 0) lend_for_keys(descriptor, terminal, *modes);
    return result;
}

int tcsetpgrp(int descriptor, pid_t group) noexcept {
    let_text_arrive();
    return real_tcsetpgrp.get()(Behind(descriptor).get(), group);
}

int tcdrain(int descriptor) {
    let_text_arrive();
    return real_tcdrain.get()(Behind(descriptor).get());
}

int tcgetattr(int descriptor, termios* modes) noexcept { return real_tcgetattr.get()(Behind(descriptor).get(), modes); }
pid_t tcgetpgrp(int descriptor) noexcept { return real_tcgetpgrp.get()(Behind(descriptor).get()); }
pid_t tcgetsid(int descriptor) noexcept { return real_tcgetsid.get()(Behind(descriptor).get()); }
int tcflush(int descriptor, int queue) noexcept { return real_tcflush.get()(Behind(descriptor).get(), queue); }
int tcflow(int descriptor, int action) noexcept { return real_tcflow.get()(Behind(descriptor).get(), action); }
char* ttyname(int descriptor) noexcept { return real_ttyname.get()(Behind(descriptor).get()); }

int ttyname_r(int descriptor, char* name, std::size_t size) noexcept {
    return real_ttyname_r.get()(Behind(descriptor).get(), name, size);
}

int fsync(int descriptor) { return synchronise(descriptor, real_fsync.get()); }
int fdatasync(int descriptor) { return synchronise(descriptor, real_fdatasync.get()); }

int flock(int descriptor, int operation) noexcept {
    if (!stands_in_for_file(descriptor)) return real_flock.get()(descriptor, operation);
    return real_flock.get()(CaughtUp().or_else(descriptor), operation);
}

int open(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return opened(path, real_open.get()(path, flags, mode));
}

int open64(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return opened(path, real_open64.get()(path, flags, mode));
}
}
#pragma GCC visibility pop
// NOLINTEND(cert-dcl50-cpp, readability-inconsistent-declaration-parameter-name)

}  // namespace cudiag::shim

#include "cli/run/stand_in_terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>

namespace cudiag {
namespace {

Descriptor open_terminal(const std::string& path, int flags) {
    return Descriptor(::open(path.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC | flags));
}

bool are_same(const termios& one, const termios& other) {
    return one.c_iflag == other.c_iflag && one.c_oflag == other.c_oflag && one.c_lflag == other.c_lflag &&
           std::ranges::equal(one.c_cc, other.c_cc);
}

bool is_in_background() {
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

}  // namespace

StandInTerminal::Ends StandInTerminal::open() {
    Descriptor source(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    std::array<char, 64> name{};
    termios modes{};
    if (!source.is_open() || unlockpt(source.get()) != 0 || ptsname_r(source.get(), name.data(), name.size()) != 0 ||
        tcgetattr(STDERR_FILENO, &modes) != 0)
        return {};
    path_ = name.data();
    real_path_ = ttyname_r(STDERR_FILENO, name.data(), name.size()) == 0 ? name.data() : "/dev/tty";
    own_ = open_terminal(path_, O_NONBLOCK);
    real_ = open_terminal(real_path_, O_NONBLOCK);
    if (!real_.is_open()) real_ = open_terminal("/dev/tty", O_NONBLOCK);
    set_own_modes(modes);
    copy_window_size();
    return {std::move(source), open_terminal(path_, 0)};
}

// The real terminal translates newlines, and echoes and edits what is typed.
void StandInTerminal::set_own_modes(termios modes) {
    modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);
    modes.c_lflag |= EXTPROC;
    tcsetattr(own_.get(), TCSANOW, &modes);
    tcgetattr(own_.get(), &modes_);
}

void StandInTerminal::copy_window_size() const {
    winsize size{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0) ioctl(own_.get(), TIOCSWINSZ, &size);
}

void StandInTerminal::follow_modes() {
    termios wanted{};
    termios real{};
    if (tcgetattr(own_.get(), &wanted) != 0 || are_same(wanted, modes_)) return;
    if (is_in_background() || tcgetattr(STDERR_FILENO, &real) != 0) return;
    set_own_modes(wanted);
    wanted.c_oflag = real.c_oflag;
    wanted.c_lflag = (wanted.c_lflag & ~static_cast<tcflag_t>(EXTPROC)) | (real.c_lflag & EXTPROC);
    tcsetattr(STDERR_FILENO, TCSANOW, &wanted);
}

void StandInTerminal::follow(int source) {
    follow_modes();
    copy_window_size();
    // A read of nothing that may not block fails only while another read is waiting. Keys that nobody waits for stay
    // where they are, for stdin's reader or the shell.
    std::array<char, 4096> keys;
    has_reader_ = read(own_.get(), keys.data(), 0) < 0 && errno == EAGAIN && !is_in_background();
    const ssize_t count = has_reader_ ? read(real_.get(), keys.data(), keys.size()) : -1;
    if (count < 0) return;
    if (count == 0) keys[0] = static_cast<char>(modes_.c_cc[VEOF]);
    write_all(source, {keys.data(), std::max<std::size_t>(static_cast<std::size_t>(count), 1)});
    has_reader_ = false;
}

void StandInTerminal::release() {
    follow_modes();
    has_reader_ = false;
    own_.reset();
    real_.reset();
}

}  // namespace cudiag

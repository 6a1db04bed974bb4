#include "cli/run/foreground.hpp"

#include <fcntl.h>

#include <csignal>

namespace cudiag {

Foreground::Foreground() {
    // The rest of a pipeline, such as a pager, is in this group and needs the terminal too.
    struct stat output {};
    const bool is_piped = fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
    if (leads_group() && !is_piped) terminal_ = Descriptor(open("/dev/tty", O_RDWR | O_CLOEXEC));
}

bool Foreground::lend_to(pid_t command) const {
    if (tcgetpgrp(terminal_.get()) != getpgrp() || getpgid(command) != command) return false;
    // One of its processes may have been stopped for touching the terminal.
    return tcsetpgrp(terminal_.get(), command) == 0 && killpg(command, SIGCONT) == 0;
}

bool Foreground::is_held_by(pid_t command) const { return tcgetpgrp(terminal_.get()) == command; }

void Foreground::take_back_from(pid_t command) const {
    if (is_held_by(command)) tcsetpgrp(terminal_.get(), getpgrp());
}

}  // namespace cudiag

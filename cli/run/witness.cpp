#include "cli/run/witness.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>

#include "cli/run/descriptors.hpp"

namespace cudiag {

Witness::Witness(const sigset_t& signals, Place place) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    news_ = Descriptor(ends[0]);
    const Descriptor writer(ends[1]);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ > 0 && place == Place::outside_group) setpgid(pid_, pid_);
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "signal-witness");  // so that `pkill cudiag` counts as sent to the wrapper alone
    close_all_but({writer.get()});
    while (getppid() == parent) {
        const int signal = sigwaitinfo(&signals, nullptr);
        if (signal > 0 && write(writer.get(), &signal, sizeof signal) < 0) break;
    }
    _exit(0);
}

Witness::~Witness() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

void Witness::listen() {
    int signal = 0;
    if (read(news_.get(), &signal, sizeof signal) == sizeof signal) {
        last_seen_[signal] = Clock::now();
    } else {
        news_.reset();
    }
}

bool Witness::has_just_seen(int signal) const {
    return last_seen_.contains(signal) && Clock::now() - last_seen_.at(signal) <= patience;
}

}  // namespace cudiag

#include "support/system/terminal.hpp"

#include <fmt/format.h>

#include <cmath>

#include "support/system/self.hpp"

namespace cudiag {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds first_delay(500), interval(100);

// A background job must not write over its shell's prompt.
bool has_terminal() {
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) == 1 && variable("TERM") != "dumb" && (foreground < 0 || foreground == getpgrp());
}

}  // namespace

Progress::Progress() : next_showing_(has_terminal() ? Clock::now() + first_delay : Clock::time_point::max()) {}

void Progress::show(const std::string& activity, std::uint64_t done, std::uint64_t total) {
    if (Clock::now() < next_showing_) return;
    next_showing_ = Clock::now() + interval;
    const double share = total != 0 ? std::min(1.0, static_cast<double>(done) / static_cast<double>(total)) : 0;
    const std::string amount = total != 0 ? fmt::format("{}%", std::floor(100 * share)) : byte_size(done);
    // Wrapping is off meanwhile, since a line that had wrapped could not be erased.
    write_all(STDERR_FILENO, fmt::format("\r\x1b[?7lcudiag: {} {}\x1b[K\x1b[?7h", amount, printable(activity)));
    is_on_screen_ = true;
}

void Progress::erase() {
    if (std::exchange(is_on_screen_, false)) write_all(STDERR_FILENO, "\r\x1b[K");
}

}  // namespace cudiag

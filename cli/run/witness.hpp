// A process that does nothing but tell which signals it gets, and so shows how widely a signal was sent.
#pragma once

#include <chrono>
#include <csignal>
#include <map>

#include "support/system/files.hpp"

namespace cudiag {

class Witness {
public:
    using Clock = std::chrono::steady_clock;

    // How far apart a scheduler may signal the processes of one job.
    static constexpr std::chrono::milliseconds patience{250};

    enum class Place : std::uint8_t { in_group, outside_group };

    // The signals must be blocked.
    Witness(const sigset_t& signals, Place place);
    ~Witness();
    Witness(const Witness&) = delete;
    Witness& operator=(const Witness&) = delete;

    // When this is readable, call listen().
    int awaited() const { return news_.get(); }
    void listen();

    bool has_just_seen(int signal) const;

private:
    pid_t pid_ = -1;
    Descriptor news_;
    std::map<int, Clock::time_point> last_seen_;
};

}  // namespace cudiag

// Passes the program's stderr on unchanged while reading it: the driver prints assertions only there.
#pragma once

#include <condition_variable>
#include <functional>
#include <optional>
#include <thread>

#include "cli/run/channel.hpp"
#include "cli/run/stand_in_terminal.hpp"
#include "cli/run/transcript.hpp"

namespace cudiag {

class Relay {
public:
    // Stands in for these descriptors, which all lead to stderr. Where it cannot, the command gets them as they are.
    explicit Relay(std::vector<int> carried);
    ~Relay();
    Relay(const Relay&) = delete;
    Relay& operator=(const Relay&) = delete;

    // The value of relay_link::variable; empty if the stand-in needs no help from libcudiag-relay.so.
    const std::string& link() const { return link_; }

    // In the child, before exec.
    void attach_child() const;

    void start();

    bool is_terminal() const { return channel_ && !terminal_.path().empty(); }
    void copy_window_size() const { terminal_.copy_window_size(); }

    // Returns once what was printed up to now has been passed on, or after a moment if stderr takes nothing.
    void catch_up();

    // What has been printed up to now, with what is waiting to be read. Any thread may ask, after finish() too.
    Output so_far();

    // After the command has ended. If a daemon still holds the other end, a small process goes on relaying. So it does
    // if stderr takes nothing and `is_to_stop`; this gives false then, and stderr takes no more from this process.
    bool finish(const std::function<bool()>& is_to_stop);

    // After finish(): the errno of the first text that could not be passed on, or 0.
    int error() const { return channel_ ? channel_->error() : 0; }

private:
    void open_link();
    void answer_link();
    bool take_turn();
    void relay_until_told();
    void hand_over_to_background();

    std::vector<int> carried_;
    Transcript transcript_;
    StandInTerminal terminal_;
    std::optional<Channel> channel_;
    Descriptor link_socket_, wake_;
    std::string link_;
    std::int64_t followed_ms_ = 0;

    std::mutex lock_;
    std::condition_variable changed_;
    std::uint64_t asked_ = 0, served_ = 0;  // requests to catch up
    bool has_started_ = false, is_finishing_ = false, has_finished_ = false;
    std::thread thread_;
};

}  // namespace cudiag

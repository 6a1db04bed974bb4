// The pipe or terminal that the command writes to in place of stderr, and the passing on of its bytes.
#pragma once

#include <atomic>
#include <string>

#include "cli/run/transcript.hpp"
#include "support/system/files.hpp"

namespace cudiag {

// Where the real stderr fails, the command's own writes are made to fail, so that it ends or goes on as it would alone.
class Channel {
public:
    Channel(Descriptor source, Descriptor command_end, Transcript& transcript);

    bool is_open() const { return source_.is_open(); }
    int source() const { return source_.get(); }
    int command_end() const { return command_end_.get(); }

    // What to poll for input; -1 while writes are refused.
    int awaited() const { return is_refusing() ? -1 : source(); }
    // Stderr, if an error that poll() shows on it is final; else -1.
    int watched_sink() const { return is_open() && can_hang_up_ ? STDERR_FILENO : -1; }
    // For poll(): when pass_some() is due though nothing has come.
    int patience_ms() const;

    // How many bytes were taken; 0 if none were waiting.
    std::size_t pass_some();
    // All that was written up to now. A busy writer cannot keep it.
    void pass_all();
    void hang_up();

    // After this the source ends with its last writer.
    void release_command_end();
    // In a forked child, where the transcript's lock may be held for ever.
    void leave_transcript();

    // The errno of the first text that was lost, or 0.
    int error() const { return error_; }
    // The same, since this was last asked.
    int take_recent_error() { return std::exchange(recent_error_, 0); }

    // For any thread. Once set, a signal makes a blocked write return, and its bytes are kept for later.
    void set_interrupted(bool is_interrupted) { is_interrupted_ = is_interrupted; }
    std::uint64_t bytes_taken() const { return bytes_taken_; }

private:
    bool is_refusing() const { return refusing_until_ms_ != 0; }
    bool wait_for_room() const;
    std::string_view take(std::size_t most);
    void discard_waiting();
    void send();
    void fail(int error);
    void refuse_writes();
    void accept_writes();

    Descriptor source_, command_end_;
    Transcript* transcript_;
    std::string own_room_;
    std::string_view unsent_;
    bool joins_pipes_ = false, can_hang_up_ = false;
    std::int64_t refusing_until_ms_ = 0;
    int command_flags_ = 0;
    int error_ = 0, recent_error_ = 0;
    std::atomic<bool> is_interrupted_ = false;
    std::atomic<std::uint64_t> bytes_taken_ = 0;
};

}  // namespace cudiag

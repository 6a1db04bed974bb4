// A terminal that takes the command's text in place of the real one, so that colours and progress bars stay on.
//
// It is only for writing: the real one stays the command's stdin and its controlling terminal, so keys, job control and
// typing ahead need no help. libcudiag-relay.so sends requests about the stand-in to the real terminal. For a program
// without that library, such as a static one, follow() does the same a moment later.
#pragma once

#include <termios.h>

#include <string>

#include "support/system/files.hpp"

namespace cudiag {

class StandInTerminal {
public:
    static constexpr int follow_interval_ms = 50;

    struct Ends {
        Descriptor source{-1}, command_end{-1};  // not open if there is no terminal to be had
    };

    // For the terminal on stderr.
    Ends open();

    bool is_open() const { return own_.is_open(); }
    const std::string& path() const { return path_; }
    const std::string& real_path() const { return real_path_; }

    // For any thread, until release().
    void copy_window_size() const;

    // Gives the real terminal the modes that were set on the stand-in, and the stand-in's reader its keys.
    void follow(int source);
    // What to poll for keys; -1 if nobody waits for them.
    int awaited() const { return has_reader_ ? real_.get() : -1; }

    // After this the source ends with its last writer.
    void release();

private:
    void set_own_modes(termios modes);
    void follow_modes();

    Descriptor own_, real_;  // neither blocks
    std::string path_, real_path_;
    termios modes_{};  // the stand-in's, as last set
    bool has_reader_ = false;
};

}  // namespace cudiag

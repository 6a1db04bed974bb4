// Passes the program's stderr on unchanged while reading it: the driver prints assertions only there.
#pragma once

#include <mutex>
#include <thread>

#include "sources/log/output_reader.hpp"
#include "support/system/files.hpp"

namespace cudiag {

class Relay {
public:
    // A terminal is stood in for by a terminal, so that progress bars and colours stay on.
    Relay();

    // In the child, before exec.
    void attach_child() const;

    void start();
    void copy_window_size() const;

    // What has been printed up to now, with what is waiting to be read. Any thread may ask, until finish().
    Output so_far();

    // After the command has ended. If a daemon still holds the other end, a small process goes on relaying.
    Output finish();

private:
    bool open_terminal();
    void relay_until_told();
    ssize_t relay_once();
    ssize_t drain();
    void hand_over_to_background();

    Descriptor source_, child_end_;
    Descriptor stop_;
    bool carries_stdout_ = false;
    bool is_terminal_ = false;
    std::mutex lock_;  // of the source and the reader
    OutputReader reader_;
    std::thread thread_;
};

}  // namespace cudiag

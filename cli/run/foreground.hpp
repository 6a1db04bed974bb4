// A shell makes each job lead a process group, and gives that group the terminal. A command such as `timeout` then
// changes nothing by making a group of its own; beneath `cudiag run` it would lose the terminal, so it is lent it.
#pragma once

#include "support/system/files.hpp"

namespace cudiag {

inline bool leads_group() { return getpgrp() == getpid(); }

class Foreground {
public:
    Foreground();

    // For poll(): how soon lend_to() should be tried again.
    int patience_ms() const { return terminal_.is_open() ? 100 : -1; }

    // True if the command has a group of its own, and now has the terminal from this one.
    bool lend_to(pid_t command) const;
    // Other than by the group that it shares with this process.
    bool is_held_by(pid_t command) const;
    void take_back_from(pid_t command) const;

private:
    Descriptor terminal_;
};

}  // namespace cudiag

// The records of one run. A script may run thousands of programs, so those that have ended are kept small and few.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "cli/run/held_record.hpp"
#include "cli/run/marker.hpp"
#include "sources/record/files.hpp"

namespace cudiag {

class RunRecords {
public:
    // `last_look` is given each record that may matter, if it must go before the run ends.
    RunRecords(const RunMarker& marker, std::function<void(const fs::path&)> last_look);

    // Makes room, and then holds the new ones.
    void refresh();

    // The same, but what has ended is about to be removed, so it is not worth shrinking.
    void refresh_at_end();

    struct Entry {
        HeldRecord record;
        std::optional<Pulse> pulse;  // at the last refresh
        bool is_gone = false;        // its process
    };
    // By the names that they were made with.
    const std::map<fs::path, Entry>& all() const { return held_; }

    // Whether a process is on its way out, so that its room can soon be given back.
    bool is_one_ending() const;

private:
    struct Ended {
        fs::path name;
        std::uint64_t bytes;
        bool may_matter;
    };

    bool is_still_wanted(const fs::path& name, Entry& entry);
    void drop_oldest(std::deque<Ended>& ended);

    const RunMarker& marker_;
    std::function<void(const fs::path&)> last_look_;
    std::map<fs::path, Entry> held_;
    std::deque<Ended> healthy_;  // a parent may yet fail with the error of one of them
    std::deque<Ended> others_;
    bool is_at_end_ = false;
};

}  // namespace cudiag

// A record that `cudiag run` holds open, so that it can be read even if the job empties its temporary folder.
#pragma once

#include "support/system/files.hpp"

namespace cudiag {

class HeldRecord {
public:
    // Tells the record's process that it may end.
    explicit HeldRecord(fs::path name);

    // Leads to it for as long as this object lives.
    fs::path path() const;
    void remove_name() const;

    // Once its process is gone: gives back the room that it never used, and returns what it still takes.
    std::uint64_t shrink() const;

private:
    fs::path name_;
    Descriptor file_;
};

}  // namespace cudiag

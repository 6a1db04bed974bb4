// Turns a record of any released format into the present one. Nothing else knows that there are several.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "cudiag/record.hpp"

namespace cudiag {

// Fills `into`, which is all zero, from the stored bytes at `offset`, and returns how many there were.
using ReadBytes = std::function<std::size_t(std::span<char> into, std::size_t offset)>;

struct LoadedRecord {
    struct Unmap {
        void operator()(record::Record* record) const;
    };

    std::unique_ptr<record::Record, Unmap> data;
    bool is_cut = false;  // then it has the entries that were whole
    bool is_damaged = false;
};

// All parts, or the header and `only` these. Throws UserError unless there is a whole header of a known format.
LoadedRecord load_record(const ReadBytes& read, std::span<const record::Part> only = {});

}  // namespace cudiag

// Which launches may have been running when the fault happened.
#pragma once

#include <span>
#include <vector>

#include "cudiag/record.hpp"

namespace cudiag {

struct Suspects {
    std::vector<record::Launch> launches;  // oldest first
    bool is_complete = true;               // false if the history has lost one that may have run
};

bool has_finished(const record::Launch& launch, std::span<const record::Stream> streams);

// `history` is oldest first. A `context` of 0 stands for any.
Suspects find_suspects(std::span<const record::Launch> history, std::span<const record::Stream> streams,
                       std::uint64_t context);

}  // namespace cudiag

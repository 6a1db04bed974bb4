// Counts jobs and failures by node. Names are kept once, so a stay costs about a hundred bytes.
#pragma once

#include <deque>
#include <unordered_map>

#include "cudiag/history.hpp"

namespace cudiag {

class Ledger {
public:
    using Name = std::uint32_t;

    struct Entry {
        Name host, user, job, command;
        std::vector<std::pair<Name, Name>> failures;  // causes and GPUs
    };

    void add(const Stay& stay);
    History sum_up();

private:
    Name name(const std::string& text);
    void join_repeats();

    std::deque<std::string> texts_;
    std::unordered_map<std::string_view, Name> names_;
    std::vector<Entry> entries_;
    std::int64_t first_ms_ = 0, last_ms_ = 0;
};

}  // namespace cudiag

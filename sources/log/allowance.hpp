// Bounds the time that goes into passages which tell nothing new. Text that is nothing but phrases, each in other
// words, would else be read at less than a megabyte a second.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace cudiag {

// All rules share a stock of such readings, and each has a few of its own, so that a flood hides no other message.
class Allowance {
public:
    // For each 64 KiB of text.
    void add_step() {
        shared_ = std::min(shared_ + shared_per_step, most_shared);
        if (++steps_ % steps_per_own_reading != 0) return;
        for (int& spent : spent_) spent = std::max(spent - 1, 0);
    }

    // The end of a text tells how the job ended.
    void add_for_end() { shared_ = std::max(shared_, for_end); }

    bool has(std::size_t rule, bool is_fact) {
        spent_.resize(std::max(spent_.size(), rule + 1));
        return spent_[rule] < (is_fact ? own_of_fact : own) || (!is_fact && shared_ > 0);
    }

    void spend(std::size_t rule, bool is_fact) {
        if (is_fact || shared_ == 0) {
            ++spent_[rule];
        } else {
            --shared_;
        }
    }

    // Where one rank told something new, the next may too.
    void reward(std::size_t rule) { spent_[rule] = 0; }

private:
    static constexpr int most_shared = 1024, shared_per_step = 1, for_end = 256;
    static constexpr int own = 8, own_of_fact = 48, steps_per_own_reading = 64;

    int shared_ = most_shared;
    std::uint64_t steps_ = 0;
    std::vector<int> spent_;
};

}  // namespace cudiag

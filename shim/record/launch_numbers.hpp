// Gives one thread's launches their numbers, and with them their slots in the history.
#pragma once

#include <algorithm>
#include <array>

#include "base/support.hpp"

namespace cudiag::shim {

// Numbers are taken singly, which keeps threads that hand work to each other in order. Threads that alternate
// faster than any such handover would fight over the counter's cache line, so they take blocks. A block is at most
// a quarter of what its thread has used since then, which bounds the slots that a thread wastes by stopping.
template <std::int64_t (*Microseconds)() = monotonic_microseconds>
class LaunchNumbers {
public:
    Word take(Word& counter) {
        constexpr Word longest_delay = 2048;  // how far a number may lag behind the counter
        if (next_ == end_ || load(counter) - next_ > longest_delay) take_block(counter);
        return ++next_;
    }

    // Call after take(). Another core wrote a block's slots last, so they are asked for a few launches ahead.
    template <typename Slot, std::size_t Size>
    void fetch_ahead(const std::array<Slot, Size>& ring) const {
        constexpr Word ahead = 6;
        if (size_ == 1) return;
        const Word first = next_ == end_ - size_ + 1 ? next_ : next_ + ahead;
        for (Word number = first; number <= std::min(next_ + ahead, end_); ++number) fetch(ring[number % Size]);
    }

    // For a ring that every launch writes. It is larger than the cache.
    template <typename Slot, std::size_t Size>
    void fetch_next(const std::array<Slot, Size>& ring) const {
        if (size_ == 1) fetch(ring[(next_ + 2) % Size]);
    }

private:
    template <typename Slot>
    static void fetch(const Slot& slot) {
        constexpr std::size_t cache_line = 64;
        for (std::size_t at = 0; at < sizeof slot + cache_line - 1; at += cache_line) {
            const char* byte = reinterpret_cast<const char*>(&slot) + std::min(at, sizeof slot - 1);
#if defined(__x86_64__)
            asm volatile("prefetchw %0" : : "m"(*byte));  // without -mprfchw the builtin asks only to read
#else
            __builtin_prefetch(byte, 1);
#endif
        }
    }

    void take_block(Word& counter) {
        constexpr Word largest_block = 256;
        constexpr Word fastest_handover = 3;  // microseconds, there and back
        constexpr Word longest_turn = 8;      // blocks
        if (next_ != end_ || turn_ > longest_turn) contended_ = 0;
        size_ = std::clamp<Word>(contended_ / 4, 1, largest_block);
        next_ = std::atomic_ref(counter).fetch_add(size_, std::memory_order_relaxed);
        const Word taken_by_others = next_ - end_;
        end_ = next_ + size_;
        ++turn_;
        if (taken_by_others == 0) return;
        const std::int64_t now = Microseconds();
        const bool is_contended = static_cast<Word>(now - turn_began_) < fastest_handover * size_ &&
                                  taken_by_others <= longest_turn * largest_block;
        contended_ = is_contended ? contended_ + size_ : 0;
        turn_began_ = now;
        turn_ = 0;
    }

    Word next_ = 0;
    Word end_ = 0;
    Word size_ = 0;
    Word contended_ = 0;  // numbers taken since the contention began
    Word turn_ = 0;       // blocks taken since another thread took one
    std::int64_t turn_began_ = 0;
};

}  // namespace cudiag::shim

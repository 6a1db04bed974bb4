// A fixed-size map from hashes to non-zero words, without locks. When it is crowded it forgets new entries.
#pragma once

#include <array>

#include "base/support.hpp"

namespace cudiag::shim {

template <std::size_t Size>
class HashIndex {
public:
    Word find(Word key) {
        Entry* entry = slot(key, false);
        return entry != nullptr ? load(entry->value) : 0;
    }

    void insert(Word key, Word value) {
        if (Entry* entry = slot(key, true)) store(entry->value, value);
    }

    // Readers may go on meanwhile, but no other writer.
    void clear() {
        for (Entry& entry : entries_) {
            store(entry.value, 0);
            store(entry.key, 0);
        }
    }

private:
    struct Entry {
        Word key = 0;
        Word value = 0;
    };

    Entry* slot(Word hash, bool claim) {
        constexpr std::size_t longest_probe = 32;
        const Word key = hash | 1;
        for (std::size_t step = 0; step < longest_probe; ++step) {
            Entry& entry = entries_[((hash >> 1) + step) % Size];
            Word seen = load(entry.key);
            if (seen == 0 && !claim) return nullptr;
            if (seen == 0 && std::atomic_ref(entry.key).compare_exchange_strong(seen, key)) return &entry;
            if (seen == key) return &entry;
        }
        return nullptr;
    }

    std::array<Entry, Size> entries_{};
};

}  // namespace cudiag::shim

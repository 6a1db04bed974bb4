// The part of the record that the companion writes, from inside Python.
#pragma once

#include <array>
#include <cstdint>

namespace cudiag::record {

// Each has one note, which the next on that topic replaces. Add at the end only, here and in python/companion/notes.py.
enum class Topic : std::uint8_t { versions, exceptions, loops, values, holders, exit };

// UTF-8 text: rows of NAME=VALUE fields.
struct Note {
    static constexpr char between_rows = '\x1e', between_fields = '\x1f';

    std::uint32_t size;  // 0 while it is being written
    std::array<char, 16380> text;
};

}  // namespace cudiag::record

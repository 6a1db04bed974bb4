// The table that a record begins with. A reader finds each part through it, so within one format a part may be
// added, and a part's entries or a blob may gain members at their end, as long as zero means "not known".
#pragma once

#include <array>
#include <cstdint>

namespace cudiag::record {

// Add at the end only.
enum class Part : std::uint32_t {
    header = 1,
    fault,
    devices,
    failures,
    streams,
    launches,
    arguments,
    memory,
    live_memory,
    freed_memory,
    job,
    communicators,
    collectives,
    arena,
    notes,
    waits,
    spells,
    parameters,
};

struct Section {
    Part part;
    std::uint32_t offset, entry_size, count;
};

struct Contents {
    std::array<char, 8> magic;  // every format begins with these two
    std::uint32_t version;
    std::uint32_t section_count;
    std::array<Section, 63> sections;
};

// For one entry, or an array of them.
template <typename Stored>
constexpr Section section_of(Part part, std::uint32_t offset) {
    if constexpr (requires { typename Stored::value_type; }) {
        return {part, offset, sizeof(typename Stored::value_type), std::tuple_size_v<Stored>};
    } else {
        return {part, offset, sizeof(Stored), 1};
    }
}

}  // namespace cudiag::record

// The hash behind the record's checksums. Changing it changes the record format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace cudiag {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL;
    return hash ^ (hash >> 29);
}

inline std::uint64_t hash_bytes(const void* data, std::size_t size, std::uint64_t seed = 1) {
    const auto* bytes = static_cast<const char*>(data);
    std::uint64_t hash = mix(seed, size + 0x100);
    std::uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        std::memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it cannot read a struct as bytes
    for (word = 0; size > 0; --size) word = word << 8 | static_cast<unsigned char>(*bytes++);
    return mix(hash, word);
}

}  // namespace cudiag

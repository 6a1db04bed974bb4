#include "cpython/lines.hpp"

#include <algorithm>

namespace cudiag::shim {
namespace {

using Table = std::span<const std::uint8_t>;

// Pairs of an address step and a line step. In 3.9 the address step comes before its line, in 3.10 after.
std::int64_t from_pairs(Table table, std::int64_t offset, bool address_first, std::size_t& at) {
    constexpr int no_line = -128;
    std::int64_t line = 0;
    std::int64_t address = 0;
    for (; at + 1 < table.size(); at += 2) {
        address += table[at];
        if (address_first && address > offset) break;
        const int step = table[at + 1] < 128 ? table[at + 1] : table[at + 1] - 256;
        if (address_first || step != no_line) line += step;
        if (address > offset) break;
    }
    return line;
}

std::int64_t signed_varint(Table table, std::size_t at) {
    std::int64_t value = 0;
    for (int shift = 0; at < table.size() && shift < 32; shift += 6, ++at) {
        value |= std::int64_t{table[at] & 63} << shift;
        if ((table[at] & 64) == 0) break;
    }
    return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// Each entry starts with a byte 1KKKKLLL: its kind, and its length in two-byte instructions, less one.
std::int64_t from_locations(Table table, std::int64_t offset, std::size_t& at) {
    std::int64_t line = 0;
    std::int64_t address = 0;
    for (; at < table.size() && address <= offset; ++at) {
        if ((table[at] & 128) == 0) continue;
        const int kind = table[at] >> 3 & 15;
        if (kind == 13 || kind == 14) line += signed_varint(table, at + 1);
        if (kind == 11 || kind == 12) line += kind - 10;
        address += std::int64_t{2} * ((table[at] & 7) + 1);
    }
    return line;
}

}  // namespace

PythonLine python_line(LineFormat format, Table table, int first_line, std::int64_t offset) {
    constexpr std::size_t longest_number = 6;  // that the last entry may still have
    std::size_t at = 0;
    const std::int64_t step = format == LineFormat::locations
                                  ? from_locations(table, offset, at)
                                  : from_pairs(table, offset, format == LineFormat::lnotab, at);
    return {static_cast<int>(first_line + step), std::min(at + longest_number, table.size())};
}

}  // namespace cudiag::shim

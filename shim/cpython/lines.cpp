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

std::int64_t take_varint(Table table, std::size_t& at) {
    std::int64_t value = 0;
    for (int shift = 0; at < table.size() && shift < 32; shift += 6) {
        value |= std::int64_t{table[at] & 63} << shift;
        if ((table[at++] & 64) == 0) break;
    }
    return value;
}

std::int64_t signed_varint(Table table, std::size_t at) {
    const std::int64_t value = take_varint(table, at);
    return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// Of the entry whose first byte is just before `at`. An expression of several lines has none.
record::PythonSpan span_of_entry(Table table, std::size_t at) {
    if (at == 0 || at >= table.size()) return {};
    const int kind = table[at - 1] >> 3 & 15;
    std::int64_t begin = 0, end = 0;
    if (kind < 10) {
        begin = kind * 8 + (table[at] >> 4 & 7);
        end = begin + (table[at] & 15);
    } else if (kind < 13 && at + 1 < table.size()) {
        begin = table[at];
        end = table[at + 1];
    } else if (kind == 14) {
        take_varint(table, at);
        if (take_varint(table, at) != 0) return {};
        begin = take_varint(table, at) - 1;
        end = take_varint(table, at) - 1;
    }
    if (begin < 0 || end <= begin || end > UINT16_MAX) return {};
    return {static_cast<std::uint16_t>(begin), static_cast<std::uint16_t>(end)};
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
    constexpr std::size_t longest_rest = 24;  // of the last entry
    std::size_t at = 0;
    const std::int64_t step = format == LineFormat::locations
                                  ? from_locations(table, offset, at)
                                  : from_pairs(table, offset, format == LineFormat::lnotab, at);
    const auto span = format == LineFormat::locations ? span_of_entry(table, at) : record::PythonSpan{};
    return {static_cast<int>(first_line + step), span, std::min(at + longest_rest, table.size())};
}

}  // namespace cudiag::shim

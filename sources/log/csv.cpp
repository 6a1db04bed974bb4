#include "sources/log/csv.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

using Record = std::vector<std::string>;

std::size_t widest_column(const std::vector<Record>& records) {
    std::vector<std::size_t> widths(records.front().size());
    for (const Record& record : records) {
        for (std::size_t column = 0; column < widths.size(); ++column) widths[column] += record[column].size();
    }
    return static_cast<std::size_t>(std::ranges::max_element(widths) - widths.begin());
}

}  // namespace

CsvFilter::Byte CsvFilter::take(char byte) {
    if (state_ == State::quoted) {
        if (byte == '"') state_ = State::after_quote;
        return byte == '"' ? Byte::quote : Byte::text;
    }
    if (byte == '\r') return Byte::quote;
    if (byte == ',' || byte == '\n') {
        state_ = State::field_start;
        field_ = byte == ',' ? field_ + 1 : 0;
        return byte == ',' ? Byte::field_end : Byte::record_end;
    }
    const State was = state_;
    state_ = byte == '"' && was != State::plain ? State::quoted : State::plain;
    if (was == State::field_start) return byte == '"' ? Byte::quote : Byte::text;
    return (was == State::after_quote) == (byte == '"') ? Byte::text : Byte::stray;
}

std::optional<CsvFilter> CsvFilter::for_file(std::string_view start) {
    static const Pattern heading(R"((?i)(?:\w*[@_.])?(?:message|msg|log|text|content|body|raw|textPayload))");
    CsvFilter reader;
    std::vector<Record> records;
    Record record(1);
    bool has_quotes = false;
    for (const char byte : start) {
        const Byte kind = reader.take(byte);
        if (kind == Byte::stray) return std::nullopt;
        has_quotes = has_quotes || byte == '"';
        if (kind == Byte::text) record.back() += byte;
        if (kind == Byte::field_end) record.emplace_back();
        if (kind != Byte::record_end || record == Record(1)) continue;
        if (!records.empty() && record.size() != records.front().size()) return std::nullopt;
        records.push_back(std::exchange(record, Record(1)));
    }
    if (records.empty()) return std::nullopt;
    const Record names = records.front();
    const auto named = std::ranges::find_if(names, [](const std::string& name) { return heading.is_all_of(name); });
    if (named == names.end() && !has_quotes) return std::nullopt;
    if (record.size() == names.size()) records.push_back(record);  // the last may lack its line break
    CsvFilter filter;
    filter.column_ = named != names.end() ? static_cast<std::size_t>(named - names.begin()) : widest_column(records);
    return filter;
}

void CsvFilter::add(std::string_view bytes, std::string& out) {
    for (const char byte : bytes) {
        const Byte kind = take(byte);
        if (byte == '\n' || (field_ == column_ && (kind == Byte::text || kind == Byte::stray))) out += byte;
    }
}

}  // namespace cudiag

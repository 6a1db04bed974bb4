// Logs that were exported as a table, with the text in one column.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cudiag {

class CsvFilter {
public:
    // Nothing unless the start of a file is such a table.
    static std::optional<CsvFilter> for_file(std::string_view start);

    // Appends that column's text to `out`, and every line break.
    void add(std::string_view bytes, std::string& out);

private:
    enum class State : std::uint8_t { field_start, plain, quoted, after_quote };
    enum class Byte : std::uint8_t { text, quote, stray, field_end, record_end };

    Byte take(char byte);

    State state_ = State::field_start;
    std::size_t field_ = 0, column_ = 0;
};

}  // namespace cudiag

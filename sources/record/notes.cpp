#include "sources/record/notes.hpp"

#include <algorithm>

#include "support/text/text.hpp"

namespace cudiag {

NoteRow::NoteRow(std::string_view row) {
    for (const std::string& field : split(row, record::Note::between_fields)) {
        if (const std::size_t sign = field.find('='); sign != std::string::npos)
            fields_[field.substr(0, sign)] = field.substr(sign + 1);
    }
}

std::string NoteRow::text(const std::string& name) const { return text_named(fields_, name); }

std::optional<std::int64_t> NoteRow::number(const std::string& name) const { return parse_integer(text(name)); }

std::uint64_t NoteRow::count(const std::string& name) const {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(number(name).value_or(0), 0));
}

std::vector<std::int64_t> NoteRow::numbers(const std::string& name) const {
    std::vector<std::int64_t> all;
    for (const std::string& part : split(text(name), ',')) {
        const std::optional<std::int64_t> one = parse_integer(part);
        if (!one) return {};
        all.push_back(*one);
    }
    return all;
}

std::vector<NoteRow> rows_on(const RecordView& view, record::Topic topic) {
    const record::Note& note = view.data().notes.at(static_cast<std::size_t>(topic));
    const std::string_view text = std::string_view(note.text.data(), note.text.size()).substr(0, note.size);
    std::vector<NoteRow> rows;
    for (const std::string& row : split(text, record::Note::between_rows)) rows.emplace_back(row);
    return rows;
}

}  // namespace cudiag

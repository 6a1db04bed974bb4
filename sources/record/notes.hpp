// The rows of the companion's notes. As with the rest of a record, what does not make sense counts as absent.
#pragma once

#include "sources/record/view.hpp"

namespace cudiag {

class NoteRow {
public:
    explicit NoteRow(std::string_view row);

    std::string text(const std::string& name) const;
    std::optional<std::int64_t> number(const std::string& name) const;
    std::uint64_t count(const std::string& name) const;  // 0 if it is absent or negative
    bool flag(const std::string& name) const { return count(name) != 0; }
    std::vector<std::int64_t> numbers(const std::string& name) const;

private:
    Variables fields_;
};

std::vector<NoteRow> rows_on(const RecordView& view, record::Topic topic);

}  // namespace cudiag

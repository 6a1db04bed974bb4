#include "sources/record/companion.hpp"

#include "sources/record/notes.hpp"

namespace cudiag {

void read_companion(const RecordView& view, Evidence& evidence) {
    for (const NoteRow& row : rows_on(view, record::Topic::exceptions))
        evidence.process.exceptions.push_back(std::string(row.flag("is_context") ? context_mark : "") +
                                              row.text("text"));
}

}  // namespace cudiag

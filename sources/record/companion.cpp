#include "sources/record/companion.hpp"

#include <algorithm>

#include "sources/record/census.hpp"
#include "sources/record/notes.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using record::Topic;

DataLoop loop_in(const NoteRow& row) {
    DataLoop loop{row.text("file"), row.text("function"), small_number(row.text("first_line")),
                  small_number(row.text("last_line"))};
    const std::vector<std::int64_t> launches = row.numbers("launches"), batches = row.numbers("batches");
    for (std::size_t at = 0; at < std::min(launches.size(), batches.size()); ++at)
        loop.turns.push_back({static_cast<std::uint64_t>(launches[at]), batches[at]});
    return loop;
}

struct Copy {
    std::uint64_t launch, destination, source;
};

// Those that the history still holds, oldest first.
std::vector<Copy> copies_in(const RecordView& view) {
    std::vector<Copy> copies;
    for (const record::Launch& launch : view.launches()) {
        const record::LaunchArguments& kept = view.data().arguments[launch.number % view.data().arguments.size()];
        if (launch.work == record::Work::copy && kept.launch == launch.number && kept.pointer_count == 2)
            copies.push_back({launch.number, kept.pointers[0], kept.pointers[1]});
    }
    return copies;
}

// The tensor lay at `address` from launch `since`, and at most `until` another batch did.
void follow_to_gpu(const NoteRow& row, std::span<const Copy> copies, ValueSource& source) {
    const std::uint64_t address = row.count("address"), checked = row.count("checked");
    source.was_copied = source.was_copied_there = address == checked;
    for (const Copy& copy : copies) {
        if (copy.launch >= source.launch || address == checked) break;
        const bool is_of_it = copy.source == address && copy.launch > row.count("since") &&
                              (!row.number("until") || copy.launch <= row.count("until"));
        source.was_copied = source.was_copied || is_of_it;
        if (copy.destination == checked) source.was_copied_there = is_of_it;
    }
}

std::optional<std::int64_t> index_in(const NoteRow& row, const std::string& name) {
    return row.number(name) >= 0 ? row.number(name) : std::nullopt;
}

ValueSource source_in(const NoteRow& row, std::span<const Copy> copies) {
    ValueSource source{.launch = row.count("launch"),
                       .position = row.numbers("position"),
                       .name = row.text("name"),
                       .batch = index_in(row, "batch"),
                       .pass = row.number("pass").value_or(0),
                       .sample = index_in(row, "sample"),
                       .base_sample = index_in(row, "base_sample"),
                       .is_in_one_row = row.flag("is_in_one_row")};
    if (source.batch) follow_to_gpu(row, copies, source);
    return source;
}

}  // namespace

void read_companion(const RecordView& view, RecordSites& sites, Evidence& evidence) {
    Companion& companion = evidence.companion;
    std::vector<std::string>& exceptions = evidence.process.exceptions;
    for (const NoteRow& row : rows_on(view, Topic::versions)) companion.unknown_pytorch = row.text("unknown_pytorch");
    std::vector<Frame> traceback;
    for (const NoteRow& row : rows_on(view, Topic::exceptions)) {
        if (row.number("line")) {
            traceback.push_back({row.text("function"), row.text("file"), small_number(row.text("line"))});
        } else {
            exceptions.push_back(std::string(row.flag("is_context") ? context_mark : "") + row.text("text"));
        }
    }
    evidence.process.raised_at = sites.users_line_in(std::move(traceback));
    for (const NoteRow& row : rows_on(view, Topic::loops)) companion.loops.push_back(loop_in(row));
    const std::vector<NoteRow> sources = rows_on(view, Topic::values);
    const std::vector<Copy> copies = sources.empty() ? std::vector<Copy>() : copies_in(view);
    for (const NoteRow& row : sources) companion.sources.push_back(source_in(row, copies));
    companion.census = read_census(view, exceptions);
}

}  // namespace cudiag

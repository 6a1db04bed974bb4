// The diagnosis of one notebook cell. Its process lives on, so only what is new since the last cell counts.
#include <utility>

#include "analyzers/blame/calls.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/log/rules.hpp"
#include "cli/commands/command.hpp"
#include "cli/folder/folder.hpp"
#include "cli/folder/own_report.hpp"
#include "report/json/parts.hpp"
#include "report/render/render.hpp"
#include "sources/log/output_reader.hpp"
#include "sources/record/evidence.hpp"
#include "sources/record/files.hpp"
#include "support/system/self.hpp"
#include "support/system/terminal.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::string line(const std::string& key, const Values& values = {}) {
    return "cudiag: " + printable(sentence(key, values)) + "\n";
}

void note_break(CellMemory& memory, const Cell& cell, int status) {
    memory.broken_in = cell.name;
    memory.broken_with = status;
}

std::string still_broken(const CellMemory& memory) {
    return line("notebook.still_broken", {{"cell", memory.broken_in}});
}

Output read_output(const std::string& text) {
    OutputReader reader(message_rules());
    reader.add(text);
    return reader.finish();
}

// A path under the working folder has been shortened, so the file's own name is what is looked for.
void replace_path(std::string& text, const CellSource& source) {
    const std::string name(file_name(source.file));
    for (std::size_t at = text.find(name); at != std::string::npos; at = text.find(name, at)) {
        std::size_t size = name.size();
        for (; at > 0 && source.file.ends_with(std::string_view(text).substr(at - 1, size + 1)); --at) ++size;
        text.replace(at, size, source.label);
        at += source.label.size();
    }
}

void quote_cell(Frame& frame, const CellSource& source) {
    const auto index = static_cast<std::size_t>(frame.line - 1);
    if (file_name(frame.file) == file_name(source.file) && index < source.lines.size())
        frame.source = source.lines[index];
}

void name_cells(Report& report, const std::vector<CellSource>& sources) {
    for (const CellSource& source : sources) {
        for (Finding& finding : report.findings) {
            if (finding.origin.site.user) quote_cell(*finding.origin.site.user, source);
        }
        for_each_string(report, [&](std::string_view, std::string& text) { replace_path(text, source); });
    }
}

std::string store(const Report& report, const RecordView& view) {
    const Run run{view.header().pid, epoch_ms()};
    const auto folder = ReportFolder::for_run(run, working_folder(), view.text(view.header().report_folder));
    try {
        folder.store({report}, run);
    } catch (const UserError& error) {
        return line("notebook.not_stored", {{"folder", folder.path()}, {"reason", error.what()}});
    }
    return line("notebook.stored", {{"page", folder.page()}});
}

std::string diagnose_record(const Cell& cell, CellMemory& memory) {
    const RecordView view = read_record(cell.record);
    const std::uint64_t seen = std::exchange(memory.failures_seen, view.header().failure_count);
    const bool has_failed = !cell.traceback.empty();
    const bool has_new_failure = memory.failures_seen > seen;
    // Frameworks remember that CUDA did not start, and raise that later without asking again.
    const bool start_up_is_blamed = has_failed && view.header().device_count <= 0;
    if (memory.broken_with != 0) return has_new_failure && has_failed ? still_broken(memory) : "";
    if (!has_new_failure && !start_up_is_blamed) return "";

    Symbolizer symbolizer;
    Evidence evidence = evidence_from(view, symbolizer);
    evidence.output = read_output(cell.output + "\n" + cell.traceback);
    std::erase_if(evidence.failures, [&](const FailedCall& call) {
        return (call.position <= seen && !start_up_is_blamed) || (!has_failed && !never_ran(call));
    });
    if (!evidence.fault && evidence.failures.empty()) return "";
    Report report = report_of(evidence);
    if (report.findings.empty()) return "";
    name_cells(report, cell.sources);
    if (evidence.fault) note_break(memory, cell, evidence.fault->status.code);
    return render_text(report) + "\n" + (evidence.fault ? line("notebook.restart") : "") + store(report, view);
}

// The cell's output may be that of a program that it ran, so its own exception must tell of the GPU.
std::optional<int> sticky_status(const Cell& cell, const Output& all) {
    const std::vector<Message> own = read_output(cell.traceback).messages;
    for (const Message& message : own) {
        if (message.status && uses_cuda_codes(message.status->library) && is_sticky(message.status->code))
            return message.status->code;
    }
    return own.empty() || all.assertions.empty() ? std::nullopt : std::optional(status::device_assert);
}

std::string diagnose_text(const Cell& cell, CellMemory& memory) {
    Output output = read_output(cell.output + "\n" + cell.traceback);
    if (output.holds_diagnosis) output = read_output(cell.traceback);  // a program that the cell ran has said so
    if (output.messages.empty()) return "";
    const std::optional<int> sticky = sticky_status(cell, output);
    if (sticky == memory.broken_with && output.assertions.empty()) return still_broken(memory);
    Report report = report_of(evidence_from(std::move(output)));
    if (report.findings.empty()) return "";
    name_cells(report, cell.sources);
    if (sticky && !cell.has_shim) note_break(memory, cell, *sticky);
    return render_text(report) + "\n" + (sticky ? line("notebook.restart") : "") +
           (cell.has_shim ? "" : line("notebook.without_shim"));
}

// What the IPython extension runs after a cell; python/cudiag/_notebook.py writes the request.
int report_cell() {
    constexpr std::size_t largest_request = 256 << 20;
    auto [cell, memory] = cell_request_from_json(read_from(STDIN_FILENO, largest_request));
    // Clusters sweep their temporary folders, even under a kernel that still runs.
    std::string text = is_file(cell.record) ? diagnose_record(cell, memory) : "";
    if (text.empty()) text = diagnose_text(cell, memory);
    print(to_json(CellAnswer{text, memory}));
    return 0;
}

}  // namespace

Command report_cell_subcommand() { return {.name = "report-cell", .run = report_cell}; }

}  // namespace cudiag

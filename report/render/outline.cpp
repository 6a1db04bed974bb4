#include "report/render/outline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <utility>

#include "names/symbols.hpp"
#include "report/dates/dates.hpp"
#include "report/render/text.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_frames = 80;

void add(Section& section, std::string fold_title, std::string text) {
    if (!text.empty()) section.blocks.push_back({std::move(fold_title), std::move(text)});
}

std::string headline(const Finding& finding) { return printable(finding.cause + ": " + finding.summary); }

std::string stack(std::vector<Frame> frames) {
    const std::size_t folded = std::erase_if(frames, only_passes_call_on);
    std::string text;
    for (const Frame& frame : frames | std::views::take(most_frames)) text += printable(render_frame(frame)) + "\n";
    if (frames.size() > most_frames) return text + "... further frames are in report.json\n";
    if (folded == 0) return text;
    return text + fmt::format("... and {} of start-up, interpreter and dispatcher among them, in report.json\n",
                              counted(static_cast<std::int64_t>(folded), "frame"));
}

std::string details(const Finding& finding) {
    std::string text;
    for (const Consequence& call : finding.consequences) {
        for (const std::string& line : split(call.detail, '\n')) text += printable(call.call + ": " + line) + "\n";
    }
    return text;
}

Section finding_section(const Finding& finding, std::string heading) {
    Section section{std::move(heading), {{"", render_finding(finding)}}};
    add(section, "What CUDA said", details(finding));
    add(section, "Python stack, innermost first", stack(finding.origin.site.python));
    add(section, "Native stack, innermost first", stack(finding.origin.site.native));
    return section;
}

std::string state_of(const ListedLaunch& launch) {
    std::vector<std::string> parts;
    if (launch.blame != Blame::none) parts.emplace_back(blame_names.at(static_cast<std::size_t>(launch.blame)));
    if (launch.was_refused) parts.emplace_back("never ran");
    if (launch.finished == false) parts.emplace_back("not seen to finish");
    return parts.empty() ? "" : "  [" + join(parts) + "]";
}

std::string launches(const ListedProcess& process) {
    std::string text, last_place;
    for (const ListedLaunch& launch : process.launches) {
        std::string line = (launch.number ? fmt::format("#{} ", *launch.number) : "") + name_of_launch(launch);
        if (!launch.grid.empty())
            line += fmt::format(" <<<[{}], [{}]>>>", fmt::join(launch.grid, ","), fmt::join(launch.block, ","));
        if (!launch.stream.empty()) line += " in stream " + launch.stream;
        const std::string place = render_place(launch.place);
        const bool is_news = std::exchange(last_place, place) != place || launch.blame != Blame::none;
        if (is_news && !place.empty()) line += ", " + place;
        text += printable(line + state_of(launch)) + "\n";
    }
    return text;
}

// Many GPUs of one kind share a row.
void add_gpus(Rows& rows, const std::vector<ListedGpu>& gpus) {
    const auto kind = [&](std::size_t at) { return fmt::format("{} ({})", gpus[at].name, gpus[at].arch); };
    for (std::size_t first = 0, end = 1; first < gpus.size(); first = end++) {
        while (end < gpus.size() && kind(end) == kind(first)) ++end;
        rows.push_back(
            {end - first == 1 ? fmt::format("GPU {}", first) : fmt::format("GPUs {}-{}", first, end - 1), kind(first)});
    }
}

std::string environment(const ListedProcess& process) {
    Rows rows;
    const auto add_known = [&](const std::string& label, const std::string& value) {
        if (!value.empty()) rows.push_back({label, value});
    };
    add_known("command", process.command);
    add_known("program", process.executable);
    if (process.exit_status) add_known("exit status", std::to_string(*process.exit_status));
    if (process.signal) add_known("signal", std::to_string(*process.signal));
    add_gpus(rows, process.gpus);
    for (const UsedGpu& used : process.job.gpus) {
        if (used.physical != std::to_string(used.device))
            add_known(fmt::format("GPU {} on the node", used.device), used.physical);
    }
    if (process.job.world_size > 1) add_known("ranks", std::to_string(process.job.world_size));
    if (process.visible_devices) rows.push_back({"CUDA_VISIBLE_DEVICES", *process.visible_devices});
    add_known("driver", process.driver);
    add_known("driver supports CUDA", process.driver_cuda);
    add_known("Python", process.python);
    add_known("PyTorch", process.pytorch);
    for (const auto& [name, version] : process.packages) rows.push_back({name, version});
    add_known("cudiag mode", std::string(mode_names.at(static_cast<std::size_t>(process.mode))));
    return render_rows({.rows = rows});
}

std::string libraries(const ListedProcess& process) {
    Table table;
    for (const auto& [path, version] : process.libraries)
        table.rows.push_back({std::string(file_name(path)), version.empty() ? "?" : version, path});
    return render_rows(table);
}

std::string variables(const ListedProcess& process) {
    std::string text;
    for (const auto& [name, value] : process.variables) text += printable(fmt::format("{}={}", name, value)) + "\n";
    return text;
}

std::string exceptions(const ListedProcess& process) {
    std::string text;
    for (const std::string& line : split(join(process.exceptions, "\n\n"), '\n')) text += printable(line) + "\n";
    return text;
}

// After the first process, only what differs from it.
Section process_section(const ListedProcess& process, const ListedProcess& first) {
    Section section{"Environment of " + name_of_process(process)};
    const auto add_own = [&](const char* title, std::string (*part)(const ListedProcess&)) {
        if (&process == &first || part(process) != part(first)) add(section, title, part(process));
    };
    add_own("", environment);
    if (&process != &first) add_own("Python's exception", exceptions);
    add_own("CUDA libraries that were loaded", libraries);
    add_own("Variables", variables);
    if (&process != &first) section.heading += section.blocks.empty() ? ": the same" : ", where it differs";
    add(section, "Last launches", launches(process));
    return section;
}

}  // namespace

Outline outline_of(const Report& report) {
    Outline outline{.title = report.findings.empty() ? printable(verdict_of(report)) : headline(report.findings[0])};
    if (const std::string runs = name_of_runs(report); !runs.empty()) outline.footer += " It is on " + runs + ".";
    const auto add_tables = [&](bool come_first) {
        for (const Table& table : report.tables) {
            if (table.comes_first != come_first) continue;
            add(outline.diagnosis.emplace_back(Section{printable(table.title)}), "", render_rows(table));
        }
    };
    add_tables(true);
    for (const Finding& finding : report.findings) {
        const bool is_title = &finding == report.findings.data();
        outline.diagnosis.push_back(finding_section(finding, is_title ? "Diagnosis" : headline(finding)));
    }
    if (!report.processes.empty() && !report.processes.front().exceptions.empty())
        outline.diagnosis.push_back({"Python's exception", {{"", exceptions(report.processes.front())}}});
    add_tables(false);
    std::string notes;
    for (const std::string& note : report.notes) notes += printable(note) + "\n";
    if (!notes.empty()) outline.diagnosis.push_back({"Notes", {{"", notes}}});
    for (const ListedProcess& process : report.processes)
        outline.processes.push_back(process_section(process, report.processes.front()));
    return outline;
}

}  // namespace cudiag

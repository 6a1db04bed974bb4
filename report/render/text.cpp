// The diagnosis as a terminal shows it: one cause, on one screen.
#include "report/render/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "names/libraries.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "support/system/self.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_suspects_shown = 8;
constexpr std::size_t most_consequences_shown = 2;

// Select Graphic Rendition codes.
constexpr std::string_view red = "1;31", green = "1;32", blue = "1;34", bold = "1";

std::string painted(std::string_view text, std::string_view style, Colour colour) {
    return colour == Colour::on && !text.empty() ? fmt::format("\x1b[{}m{}\x1b[0m", style, printable(text))
                                                 : printable(text);
}

class Lines {
public:
    Lines(std::size_t gutter_width, Colour colour)
        : gutter_(std::clamp<std::size_t>(gutter_width, 2, 20), ' '), colour_(colour) {}

    void add_headline(std::string_view code, std::string_view summary) {
        text_ += painted(code, red, colour_) + " " + painted(summary, bold, colour_) + "\n";
    }

    void add_marked(std::string_view mark, std::string_view line = "") { add(gutter_ + std::string(mark), blue, line); }

    void add_numbered(std::string_view number, std::string_view line) {
        add(fmt::format("{:>{}} | ", printable(number), gutter_.size()), blue, line);
    }

    // A repeated label is shown once.
    void add_labelled(const std::string& label, std::string_view paragraph) {
        for (const std::string& line : split(paragraph, '\n')) {
            if (std::exchange(last_label_, label) == label) {
                add("", blue, fmt::format("{}{:13}{}", gutter_, "", line));
            } else {
                add(fmt::format("{} = {:10}", gutter_, label), label == "fix" ? green : blue, line);
            }
        }
    }

    const std::string& text() const { return text_; }

private:
    void add(std::string_view margin, std::string_view style, std::string_view line) {
        text_ += painted(margin, style, colour_) + printable(line) + "\n";
    }

    std::string gutter_, last_label_, text_;
    Colour colour_;
};

std::string at(const std::optional<Frame>& frame) {
    const std::string place = render_place(frame);
    return place.empty() ? "" : " at " + place;
}

std::string line_number(const std::optional<Frame>& frame) {
    return frame && frame->line > 0 && !frame->file.empty() ? std::to_string(frame->line) : "";
}

// On a terminal, if each letter takes one cell.
std::size_t width_of(std::string_view text) {
    const auto starts_letter = [](unsigned char byte) { return (byte & 0xc0) != 0x80; };
    return static_cast<std::size_t>(std::ranges::count_if(printable(text), starts_letter));
}

// Carets under what was being evaluated, if the rest of the line does other work. The line is shown from `start` on.
std::string marks_under(const Frame& frame, std::size_t start) {
    static const Pattern idle_before(R"(\s*(?:return |yield |[\w.,\s]+=)?\s*)"), idle_after(R"([,\s]*(?:#.*)?)");
    const std::string_view line = frame.source;
    const auto begin = static_cast<std::size_t>(frame.column) - 1, end = static_cast<std::size_t>(frame.end_column);
    // Masking a secret moves the columns.
    if (begin < start || begin >= end || end > line.size() || contains(line, "***")) return "";
    if (idle_before.is_all_of(line.substr(0, begin)) && idle_after.is_all_of(line.substr(end))) return "";
    return std::string(width_of(line.substr(start, begin - start)), ' ') +
           std::string(width_of(line.substr(begin, end - begin)), '^');
}

void add_origin(Lines& lines, const Origin& origin) {
    const std::optional<Frame>& frame = origin.site.user;
    if (!frame || render_place(frame).empty()) return;
    lines.add_marked("--> ", render_frame(*frame) + (origin.only_surfaced ? " (only where the error surfaced)" : ""));
    if (frame->source.empty()) return;
    lines.add_marked(" |");
    lines.add_numbered(line_number(frame), frame->source);
    const std::string marks = marks_under(*frame, 0);
    lines.add_marked(marks.empty() ? " |" : " | ", marks);
}

// One line, and a second if it needs marks.
std::string quote(const std::string& place, const Frame& frame) {
    const std::string_view source = trim(frame.source);
    if (source.empty()) return place;
    const std::string marks = marks_under(frame, frame.source.find(source));
    const std::string line = fmt::format("{}  {}", place, source);
    return marks.empty() ? line : fmt::format("{}\n{:{}}{}", line, "", width_of(place) + 2, marks);
}

// "transformers: modeling_bert.py:1210"
std::string place_in_package(const Frame& frame) {
    const std::string package = package_folder(frame.file);
    if (package.empty()) return place_of(frame);
    const std::string place(file_name(place_of(frame)));
    return package == frame.file ? place : fmt::format("{}: {}", file_name(package), place);
}

void add_place_in_model(Lines& lines, const Site& site) {
    if (site.forward && render_place(site.forward) != render_place(site.user))
        lines.add_labelled("forward", quote(place_of(*site.forward), *site.forward));
    if (site.library) lines.add_labelled("in", quote(place_in_package(*site.library), *site.library));
    const Layer& layer = site.layer;
    if (!layer.path.empty())
        lines.add_labelled("module", fmt::format("{} ({} in {})", layer.path, layer.type, layer.outermost_type));
}

// A dump proves the kernel, even where the launch is not known.
bool is_dumped(const Origin& origin) { return origin.device_code && origin.device_code->place; }

void add_callers(Lines& lines, const Site& site) {
    for (const Frame& caller : site.callers) lines.add_labelled("from", render_frame(caller));
}

void add_kernel(Lines& lines, const Finding& finding) {
    const Origin& origin = finding.origin;
    std::string kernel = origin.site.operation.empty() ? origin.kernel : origin.site.operation + ": " + origin.kernel;
    if (origin.device >= 0) kernel += fmt::format(" on GPU {}", origin.device);
    if (!origin.gpu.empty()) kernel += " (" + origin.gpu + ")";
    // An assertion names its kernel, even where the line is not known.
    const bool is_asserted = origin.only_surfaced && finding.facts.contains("assertion");
    lines.add_labelled(origin.exact || is_asserted || is_dumped(origin) ? "kernel" : "suspect", kernel);
}

// Templates nest deeply, so of many callers only the first few and the kernel's own line are shown.
void add_device_code(Lines& lines, const DeviceCode& code) {
    constexpr std::size_t most_callers_shown = 5;
    const auto add = [&](const std::string& text) { lines.add_labelled("at fault", text); };
    if (code.place) add(quote(place_of(code), *code.place));
    const std::size_t count = code.callers.size();
    for (std::size_t at = 0; at < count; ++at) {
        const Frame& caller = code.callers[at];
        if (at < most_callers_shown || at + 1 == count) {
            add("called from " + (caller.file.empty() ? caller.function : render_frame(caller)));
        } else if (at == most_callers_shown) {
            add(fmt::format("and {} more, in report.json", count - most_callers_shown - 1));
        }
    }
    if (!code.block.empty())
        add(fmt::format("block ({}), thread ({})", fmt::join(code.block, ", "), fmt::join(code.thread, ", ")));
}

void add_suspects(Lines& lines, const std::vector<Suspect>& suspects) {
    for (const Suspect& suspect : suspects | std::views::take(most_suspects_shown)) {
        const std::string repeats = suspect.launches > 1 ? fmt::format(" ({} launches)", suspect.launches) : "";
        lines.add_labelled("suspects", suspect.kernel + at(suspect.place) + repeats);
    }
    if (suspects.size() > most_suspects_shown) {
        lines.add_labelled("suspects",
                           fmt::format("and {} more, in report.json", suspects.size() - most_suspects_shown));
    }
}

void add_consequences(Lines& lines, const Finding& finding) {
    for (const Consequence& call : finding.consequences | std::views::take(most_consequences_shown)) {
        const bool is_elsewhere = render_place(call.place) != render_place(finding.origin.site.user);
        lines.add_labelled("then", fmt::format("{} failed{} with {}{}", call.call, is_elsewhere ? at(call.place) : "",
                                               describe(call.status), call.remark.empty() ? "" : "; " + call.remark));
    }
}

void add_process(Lines& lines, const Finding& finding) {
    const Origin& origin = finding.origin;
    std::vector<std::string> parts;
    if (origin.rank)
        parts.push_back(fmt::format("rank {}{}", *origin.rank, origin.host.empty() ? "" : " on " + origin.host));
    if (finding.process_count > 1) {
        parts.push_back(fmt::format("{} processes failed in this way{}", finding.process_count,
                                    finding.ranks.empty() ? "" : ": ranks " + finding.ranks));
    }
    lines.add_labelled("process", join(parts, "; "));
}

void add_tables(std::vector<std::string>& parts, const Report& report, bool come_first, Colour colour) {
    for (const Table& table : report.tables) {
        if (table.comes_first != come_first) continue;
        std::string text = table.title.empty() ? "" : painted(table.title, bold, colour) + "\n";
        for (const std::string& row : split(render_rows(table), '\n')) text += "  " + row + "\n";
        parts.push_back(text);
    }
}

// Counts are shown where they differ, since a target with few images covers only a part of the kernels.
std::string render_binary(const ListedBinary& binary) {
    if (!binary.images || binary.images->empty()) return printable(binary.path) + "\n  no GPU code\n";
    const auto& images = *binary.images;
    const bool are_even =
        std::ranges::all_of(images, [&](const auto& one) { return one.second == images.begin()->second; });
    const auto list = [&](std::vector<std::string> targets) {
        for (std::string& target : targets) target += are_even ? "" : fmt::format(" ({})", images.at(target));
        return targets.empty() ? "none" : join(targets);
    };
    return fmt::format("{}\n  cubin  {}\n  ptx    {}\n", printable(binary.path), list(binary.cubin), list(binary.ptx));
}

}  // namespace

std::string render_place(const std::optional<Frame>& frame) { return frame ? place_of(*frame) : ""; }

std::string render_frame(const Frame& frame) {
    if (!frame.function.empty() && !frame.offset.empty()) return place_of(frame) + "+" + frame.offset;
    return place_of(frame) + (frame.file.empty() || frame.function.empty() ? "" : " in " + frame.function);
}

std::string name_of_launch(const ListedLaunch& launch) {
    const std::string in_module = launch.module.empty() ? "" : "in " + launch.module;
    const std::string work(trim(launch.operation + " " + in_module));
    return work.empty() ? launch.kernel : work + ": " + launch.kernel;
}

std::string render_rows(const Table& table) {
    constexpr std::size_t widest_column = 48;
    Rows rows = table.rows;
    if (!table.columns.empty()) rows.insert(rows.begin(), table.columns);
    std::vector<std::size_t> widths;
    for (std::vector<std::string>& row : rows) {
        widths.resize(std::max(widths.size(), row.size()), 1);
        for (std::size_t at = 0; at < row.size(); ++at) {
            row[at] = printable(row[at]);
            if (row[at].size() <= widest_column) widths[at] = std::max(widths[at], row[at].size());
        }
    }
    std::string text;
    for (const std::vector<std::string>& row : rows) {
        std::string line;
        for (std::size_t at = 0; at < row.size(); ++at) line += fmt::format("{:{}}  ", row[at], widths[at]);
        text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    return text;
}

std::string verdict_of(const Report& report) {
    return report.verdict.empty() ? "no CUDA failure was found" : report.verdict;
}

std::string name_of_process(const ListedProcess& process) {
    const std::string who = fmt::format("{} {}", process.rank ? "rank" : "process", process.rank.value_or(process.pid));
    return printable(process.host.empty() ? who : who + " on " + process.host);
}

Colour colour_of(int descriptor) {
    return isatty(descriptor) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb" ? Colour::on
                                                                                                 : Colour::off;
}

std::string render_finding(const Finding& finding, Colour colour) {
    const std::string_view confidence = confidence_names.at(static_cast<std::size_t>(finding.confidence));
    const std::string doubt = finding.confidence == Confidence::certain ? "" : fmt::format(" ({})", confidence);
    Lines lines(line_number(finding.origin.site.user).size(), colour);
    lines.add_headline(fmt::format("cudiag: error[{}]:", finding.cause), finding.summary + doubt);
    add_origin(lines, finding.origin);
    add_callers(lines, finding.origin.site);
    add_place_in_model(lines, finding.origin.site);
    if (finding.origin.kernel.empty()) {
        add_suspects(lines, finding.suspects);
    } else {
        add_kernel(lines, finding);
        if (is_dumped(finding.origin) && finding.suspects.size() > 1) add_suspects(lines, finding.suspects);
    }
    lines.add_labelled("launch", finding.origin.launch);
    if (finding.origin.device_code) add_device_code(lines, *finding.origin.device_code);
    lines.add_labelled("when", finding.origin.when);
    for (const std::string& evidence : finding.evidence) lines.add_labelled("evidence", evidence);
    add_consequences(lines, finding);
    add_process(lines, finding);
    for (const std::string& fix : finding.fixes) lines.add_labelled("fix", fix);
    for (const std::string& advice : finding.advice) lines.add_labelled("site", advice);
    return lines.text();
}

std::string render_text(const Report& report, Colour colour) {
    std::vector<std::string> parts;
    add_tables(parts, report, true, colour);
    for (const Finding& finding : report.findings) parts.push_back(render_finding(finding, colour));
    if (report.findings.empty()) parts.push_back("cudiag: " + printable(verdict_of(report)) + "\n");
    add_tables(parts, report, false, colour);
    for (const std::string& note : report.notes) parts.push_back("cudiag: note: " + printable(note) + "\n");
    return join(parts, "\n");
}

std::string render_binaries(const std::vector<ListedBinary>& binaries) {
    std::string text;
    for (const ListedBinary& binary : binaries) text += render_binary(binary);
    return text;
}

}  // namespace cudiag

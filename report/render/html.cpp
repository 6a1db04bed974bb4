// The report as one page. It has no script and loads nothing, and its policy forbids both.
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "report/masking/posting.hpp"
#include "report/render/outline.hpp"
#include "report/render/text.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_page_processes = 8;
constexpr std::size_t longest_page_title = 200;

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --ink: #1d2329; --faint: #56616c; --paper: #fff; --panel: #f3f5f7; --rule: #c9d1d9;
  --red: #b3261e; --red-panel: #fde9e7; --amber: #8a5a00; --amber-panel: #fff3d1 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ec; --faint: #a2adb8; --paper: #14181c; --panel: #20262c;
  --rule: #414b55; --red: #ff8d84; --red-panel: #47201d; --amber: #f0c15c; --amber-panel: #3d3113 } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 80rem;
  margin: 0 auto; padding: 1rem 1.5rem; overflow-wrap: anywhere }
h1 code, h2 code { font-size: .95em; font-weight: bold }
h1 { font-size: 1.4rem } h2 { font-size: 1.1rem; margin: 1.6rem 0 .5rem }
pre, code { font: 13px/1.45 ui-monospace, "DejaVu Sans Mono", monospace }
pre { background: var(--panel); padding: .8rem 1rem; margin: .4rem 0; border-radius: 6px }
pre span { display: block; white-space: pre-wrap; padding-left: 15ch; text-indent: -15ch }
summary { cursor: pointer; padding: .15rem 0 }
small, footer, .legend { color: var(--faint); font-size: 12px } footer { margin-top: 2rem }
.legend span { padding: .1rem .4rem; margin-right: .2rem; color: var(--ink) }
.timeline { display: flex; flex-wrap: wrap; gap: .8rem; overflow-wrap: normal }
.timeline > div { overflow-x: auto; border: 1px solid var(--rule); border-radius: 6px; padding: .4rem }
table { border-collapse: collapse } caption { text-align: left; font-weight: bold; padding: 0 .3rem }
th { text-align: left; font-size: 12px; font-weight: normal; color: var(--faint); padding: .15rem .3rem }
td { padding: 2px .3rem } th + th, td + td { border-left: 1px dotted var(--rule) }
.launch { min-width: 7rem; max-width: 28rem; padding: .1rem .4rem; font-size: 12px; white-space: nowrap; overflow: hidden;
  text-overflow: ellipsis }
.launch small { display: block; overflow: hidden; text-overflow: ellipsis }
.finished, .pending, .suspect, .culprit { border: 1px solid var(--rule); border-radius: 4px }
.finished { background: var(--panel) } .pending { border: 1px dashed var(--faint) }
.suspect { background: var(--amber-panel); border-color: var(--amber) } .suspect b { color: var(--amber) }
.culprit { background: var(--red-panel); border: 2px solid var(--red) } .culprit b { color: var(--red) }
</style>
)";

// Safe as an element's text and in a quoted attribute, if it is printable.
std::string html_escaped(std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
        if (contains("&<>\"'", {&letter, 1})) {
            escaped += fmt::format("&#{};", static_cast<int>(letter));
        } else {
            escaped += letter;
        }
    }
    return escaped;
}

// Each line is an element, so that one that wraps is indented.
std::string render_block(const Block& block) {
    std::string code = "<pre>";
    for (const std::string& line : split(block.text, '\n')) code += "<span>" + html_escaped(line) + "\n</span>";
    code += "</pre>\n";
    return block.fold_title.empty()
               ? code
               : fmt::format("<details><summary>{}</summary>{}</details>\n", block.fold_title, code);
}

// Identifiers stand between backticks.
std::string render_heading(const std::string& heading) {
    static const RE2 identifier("`([^`]+)`");
    std::string html = html_escaped(cut_to(heading, longest_page_title));
    RE2::GlobalReplace(&html, identifier, R"(<code>\1</code>)");
    return html;
}

std::string render_sections(const std::vector<Section>& sections) {
    std::string html;
    for (const Section& section : sections) {
        if (!section.heading.empty()) html += "<h2>" + render_heading(section.heading) + "</h2>\n";
        for (const Block& block : section.blocks) html += render_block(block);
    }
    return html;
}

// The last launches: a table for each process and a column for each stream, with the newest at the bottom.

// Launches that follow each other and differ only in their numbers.
struct Step {
    const ListedLaunch* first;
    std::size_t lane;
    std::size_t count = 1;
};

struct Track {
    std::string name;
    std::vector<std::string> lanes;
    std::vector<Step> steps;
};

std::string shown(std::string_view text) { return html_escaped(printable(text)); }

std::string lane_of(const ListedLaunch& launch) {
    const std::string& stream = launch.stream;
    if (stream.empty()) return "refused";
    const std::string gpu = launch.device >= 0 ? fmt::format("GPU {}, ", launch.device) : "";
    if (stream == "0x2") return fmt::format("{}default stream of thread {}", gpu, launch.thread.value_or(0));
    return gpu + (stream == "0x0" || stream == "0x1" ? "default stream" : "stream " + stream);
}

bool are_alike(const ListedLaunch& one, const ListedLaunch& other) {
    const Frame here = one.place.value_or(Frame()), there = other.place.value_or(Frame());
    return one.kernel == other.kernel && here.file == there.file && here.line == there.line &&
           one.finished == other.finished && one.blame == other.blame;
}

Track track_of(const ListedProcess& process) {
    Track track{name_of_process(process)};
    for (const ListedLaunch& launch : process.launches) {
        const auto lane =
            static_cast<std::size_t>(std::ranges::find(track.lanes, lane_of(launch)) - track.lanes.begin());
        if (lane == track.lanes.size()) track.lanes.push_back(lane_of(launch));
        if (!track.steps.empty() && track.steps.back().lane == lane && are_alike(*track.steps.back().first, launch)) {
            ++track.steps.back().count;
        } else {
            track.steps.push_back({&launch, lane});
        }
    }
    return track;
}

std::string state_class(const ListedLaunch& launch) {
    if (launch.blame != Blame::none) return std::string(blame_names.at(static_cast<std::size_t>(launch.blame)));
    return launch.finished == true ? "finished" : "pending";
}

std::string render_step(const Step& step) {
    const ListedLaunch& launch = *step.first;
    const std::string state = state_class(launch), place = render_place(launch.place);
    std::vector<std::string> facts;
    if (launch.number) facts.push_back(fmt::format("#{}", *launch.number));
    if (step.count > 1) facts.push_back(fmt::format("{} times", step.count));
    if (!place.empty()) facts.emplace_back(file_name(place));
    const std::string badge = launch.blame != Blame::none ? "<b>" + state + "</b> " : "";
    return fmt::format(R"(<div class="launch {}" title="{}">{}<code>{}</code><small>{}</small></div>)", state,
                       shown(name_of_launch(launch) + " " + place), badge, shown(launch.kernel), shown(join(facts)));
}

std::string render_track(const Track& track) {
    std::string table = "<table><caption>" + html_escaped(track.name) + "</caption>\n<tr>";
    for (const std::string& lane : track.lanes) table += "<th>" + shown(lane) + "</th>";
    for (const Step& step : track.steps) {
        table += "</tr>\n<tr>";
        for (std::size_t lane = 0; lane < track.lanes.size(); ++lane)
            table += "<td>" + (lane == step.lane ? render_step(step) : "") + "</td>";
    }
    return "<div>" + table + "</tr></table></div>\n";
}

bool has_culprit(const Track& track) {
    return std::ranges::any_of(track.steps, [](const Step& step) { return step.first->blame == Blame::culprit; });
}

std::string render_timeline(const std::vector<ListedProcess>& processes) {
    std::vector<Track> tracks;
    for (const ListedProcess& process : processes) {
        if (!process.launches.empty()) tracks.push_back(track_of(process));
    }
    if (tracks.empty()) return "";
    std::stable_partition(tracks.begin(), tracks.end(), has_culprit);
    std::string tables;
    for (const Track& track : tracks) tables += render_track(track);
    return R"(<h2>Last launches</h2>
<p class="legend"><span class="finished">finished</span> <span class="pending">not seen to finish</span>
<span class="suspect">suspect</span> <span class="culprit">culprit</span>
Each process's launches are in the order that it made them, newest last. Processes share no clock.</p>
<div class="timeline">
)" + tables +
           "</div>\n";
}

}  // namespace

std::string render_html(const Report& report, std::string_view own_prose) {
    const Report posted = for_posting(report, most_page_processes, own_prose);
    const Outline outline = outline_of(posted);
    return fmt::format(
        "{0}<title>{1}</title>\n</head>\n<body>\n<h1>{2}</h1>\n{3}{4}{5}<footer>{6}</footer>\n</body>\n</html>\n",
        page_head, html_escaped(cut_to(outline.title, longest_page_title)), render_heading(outline.title),
        render_sections(outline.diagnosis), render_timeline(posted.processes), render_sections(outline.processes),
        outline.footer);
}

}  // namespace cudiag

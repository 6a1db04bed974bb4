#include "report/render/history.hpp"

#include <fmt/format.h>

#include <functional>

#include "report/dates/dates.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::string counted_jobs(std::uint64_t jobs) { return counted(static_cast<std::int64_t>(jobs), "job"); }

std::string summary_of(const History& history) {
    if (history.jobs == 0) return "no job was found";
    std::vector<std::string> suspects;
    for (const History::Node& node : history.nodes) {
        if (node.is_suspect) suspects.push_back(node.host);
    }
    const std::string period = history.first_ms == 0 ? ""
                                                     : fmt::format(" from {} to {}", date_for_people(history.first_ms),
                                                                   date_for_people(history.last_ms));
    return fmt::format("{}{}, of which {} failed; {}", counted_jobs(history.jobs), period, history.failed,
                       suspects.empty() ? "no node is suspect" : "suspect: " + join(suspects));
}

// printable() leaves valid UTF-8 and no line break.
std::string label(std::string_view name, const std::string& value) {
    std::string escaped;
    for (const char letter : printable(value)) {
        if (letter == '"' || letter == '\\') escaped += '\\';
        escaped += letter;
    }
    return fmt::format(R"({}="{}")", name, escaped);
}

std::string heading(std::string_view metric, std::string_view help) {
    return fmt::format("# HELP cudiag_{0} {1}\n# TYPE cudiag_{0} gauge\n", metric, help);
}

std::string by_node(const History& history, std::string_view metric, std::string_view help,
                    const std::function<std::uint64_t(const History::Node&)>& value) {
    std::string text = heading(metric, help);
    for (const History::Node& node : history.nodes)
        text += fmt::format("cudiag_{}{{{}}} {}\n", metric, label("host", node.host), value(node));
    return text;
}

}  // namespace

std::string render_text(const History& history, Colour colour) {
    Table nodes{"Nodes", {"node", "jobs", "failed", "suspect"}, {}, true};
    Table gpus{"Failures", {"node", "GPU", "cause", "jobs"}, {}, true};
    Table causes{"Causes", {"cause", "jobs"}, {}, true};
    for (const History::Node& node : history.nodes) {
        nodes.rows.push_back({node.host, std::to_string(node.jobs), std::to_string(node.failed), node.reason});
        for (const History::Count& count : node.failures)
            gpus.rows.push_back({node.host, count.gpu, count.cause, std::to_string(count.jobs)});
    }
    for (const History::Count& count : history.causes) causes.rows.push_back({count.cause, std::to_string(count.jobs)});
    Report report{.verdict = summary_of(history), .tables = {nodes, gpus, causes}, .notes = history.notes};
    std::erase_if(report.tables, [](const Table& table) { return table.rows.empty(); });
    return render_text(report, colour);
}

std::string render_prometheus(const History& history) {
    std::string text =
        by_node(history, "node_jobs", "Jobs that used CUDA on the node in the period.", &History::Node::jobs);
    text +=
        by_node(history, "node_failed_jobs", "Of those, the jobs whose failure arose there.", &History::Node::failed);
    text += by_node(history, "node_suspect", "1 if jobs fail there far more often than elsewhere.",
                    &History::Node::is_suspect);
    text += heading("failures", "Failed jobs by node, GPU and cause.");
    for (const History::Node& node : history.nodes) {
        for (const History::Count& count : node.failures) {
            text += fmt::format("cudiag_failures{{{},{},{}}} {}\n", label("host", node.host), label("gpu", count.gpu),
                                label("cause", count.cause), count.jobs);
        }
    }
    return text;
}

}  // namespace cudiag

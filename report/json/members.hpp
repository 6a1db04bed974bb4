// The members of each type in JSON, named once for writing, reading and masking. schema/ describes a report's.
//
// visit(key, value) is a member that is left out if it is empty, false or zero; visit(key, value, is_written) says
// itself when it is written. A member that is absent is read as the type's default.
#pragma once

#include <array>
#include <concepts>
#include <string_view>

#include "report/json/json.hpp"
#include "report/json/notebook.hpp"

namespace cudiag {

constexpr bool always = true;

template <typename Given, typename Type>
concept Is = std::same_as<std::remove_const_t<Given>, Type>;

constexpr auto json_names(Confidence) { return confidence_names; }
constexpr auto json_names(Mode) { return mode_names; }
constexpr auto json_names(Action) { return action_names; }
constexpr auto json_names(Blame) { return blame_names; }
constexpr auto json_names(Moment) {
    return std::to_array<std::string_view>({"ended", "running", "stalled", "told_to_stop"});
}
constexpr auto json_names(record::Membership) {
    return std::to_array<std::string_view>({"joining", "open", "failed", "aborted", "closed"});
}
constexpr auto json_names(RankGroup::Kind) {
    return std::to_array<std::string_view>({"failed", "diverged", "behind", "missing", "stopped_by", "waiting_for",
                                            "nccl_failed", "exited", "stalled", "stopped", "running", "succeeded"});
}

// Places

enum class SourceText : std::uint8_t { left_out, kept };

void visit_members(auto& visit, Is<Frame> auto& frame, SourceText source = SourceText::left_out) {
    visit("file", frame.file);
    visit("line", frame.line, frame.line > 0 && !frame.file.empty());
    visit("function", frame.function);
    visit("binary", frame.binary);
    visit("offset", frame.offset);
    if (source == SourceText::left_out) return;
    visit("source", frame.source);
    visit("column", frame.column);
    visit("end_column", frame.end_column);
}

// A place has no object of its own: its members stand among those of what happened there.
void visit_place(auto& visit, const std::optional<Frame>& place, SourceText source = SourceText::left_out) {
    if (place) visit_members(visit, *place, source);
}

void visit_place(auto& visit, std::optional<Frame>& place, SourceText source = SourceText::left_out) {
    visit_members(visit, place ? *place : place.emplace(), source);
    if (place->file.empty() && place->function.empty() && place->binary.empty()) place.reset();
}

// A place that does have an object of its own.
template <typename Place>
struct QuotedPlace {
    explicit QuotedPlace(Place& given) : place(given) {}

    Place& place;
};

template <typename Place>
void visit_members(auto& visit, const QuotedPlace<Place>& quoted) {
    visit_place(visit, quoted.place, SourceText::kept);
}

void visit_members(auto& visit, Is<DeviceCode> auto& code) {
    visit_place(visit, code.place, SourceText::kept);
    visit("function_offset", code.offset);
    visit("block", code.block);
    visit("thread", code.thread);
    visit("callers", code.callers);
}

// Findings

void visit_members(auto& visit, Is<Origin> auto& origin) {
    QuotedPlace library{origin.site.library}, forward{origin.site.forward};
    visit("kernel", origin.kernel);
    visit("operation", origin.site.operation);
    visit_place(visit, origin.site.user, SourceText::kept);
    visit("library", library);
    visit("module", origin.site.layer.path);
    visit("module_class", origin.site.layer.type);
    visit("model_class", origin.site.layer.outermost_type);
    visit("forward", forward);
    visit("recomputation", origin.site.is_recomputation);
    visit("exact", origin.exact, always);
    visit("only_surfaced", origin.only_surfaced);
    visit("device", origin.device, origin.device >= 0);
    visit("gpu", origin.gpu);
    visit("rank", origin.rank);
    visit("host", origin.host);
    visit("pid", origin.pid);
    visit("batch", origin.batch);
    visit("sample", origin.sample);
    visit("when", origin.when);
    visit("device_code", origin.device_code);
    visit("launch", origin.launch);
    visit("callers", origin.site.callers);
}

void visit_members(auto& visit, Is<NamedBytes> auto& holder) {
    visit("name", holder.name, always);
    visit("bytes", holder.bytes, always);
}

void visit_members(auto& visit, Is<Consequence> auto& consequence) {
    visit("call", consequence.call, always);
    visit("status", consequence.status.name, always);
    visit("message", consequence.status.message);
    visit("detail", consequence.detail);
    visit("remark", consequence.remark);
    visit_place(visit, consequence.place);
}

void visit_members(auto& visit, Is<Suspect> auto& suspect) {
    visit("kernel", suspect.kernel, always);
    visit("launches", suspect.launches, always);
    visit_place(visit, suspect.place);
}

void visit_members(auto& visit, Is<Finding> auto& finding) {
    visit("cause", finding.cause, always);
    visit("confidence", finding.confidence);
    visit("summary", finding.summary, always);
    visit("origin", finding.origin);
    visit("facts", finding.facts, always);
    visit("evidence", finding.evidence, always);
    visit("fixes", finding.fixes, always);
    visit("consequences", finding.consequences, always);
    visit("suspects", finding.suspects);
    visit("python_stack", finding.origin.site.python);
    visit("native_stack", finding.origin.site.native);
    visit("process_count", finding.process_count, finding.process_count > 1);
    visit("ranks", finding.ranks);
    visit("advice", finding.advice);
}

// A process's place in its job

void visit_members(auto& visit, Is<Collective> auto& collective) {
    visit("operation", collective.operation, always);
    visit("number", collective.number, collective.number > 0);
    visit("elements", collective.elements, collective.elements > 0);
    visit("type", collective.type);
    visit("peer", collective.peer, collective.peer >= 0);
    visit("finished", collective.finished);
    visit("enqueued_ms", collective.enqueued_ms, always);
    visit("by_ddp", collective.is_ddps);
    visit_place(visit, collective.place, SourceText::kept);
}

void visit_members(auto& visit, Is<Communicator> auto& communicator) {
    visit("id", communicator.id);
    visit("size", communicator.size, communicator.size > 0);
    visit("rank", communicator.rank, communicator.size > 0);
    visit("device", communicator.device, communicator.device >= 0);
    visit("state", communicator.state);
    visit("enqueued", communicator.enqueued, always);
    visit("completed", communicator.completed, always);
    visit("creation", communicator.creation);
    visit("latest", communicator.latest);
}

void visit_members(auto& visit, Is<UsedGpu> auto& gpu) {
    visit("device", gpu.device, always);
    visit("physical", gpu.physical, always);
    visit("name", gpu.name, always);
    visit("arch", gpu.arch, always);
    visit("uuid", gpu.uuid, always);
}

void visit_members(auto& visit, Is<Job> auto& job) {
    const bool was_watched = job.started_ms != 0 || job.launch_count != 0 || job.moment != Moment::ended;
    const bool has_communicators = !job.communicators.empty();
    QuotedPlace last_launch{job.last_launch};
    visit("id", job.id);
    visit("scheduler", job.scheduler);
    visit("host", job.hostname);
    visit("world_size", job.world_size, job.world_size > 0);
    visit("local_rank", job.local_rank);
    visit("started_ms", job.started_ms, was_watched);
    visit("moment", job.moment, was_watched);
    visit("launch_count", job.launch_count, was_watched);
    visit("last_launch", last_launch);
    visit("gpus", job.gpus);
    visit("observed_ms", job.observed_ms, has_communicators && job.observed_ms > 0);
    visit("pace_ms", job.pace_ms, has_communicators);
    visit("longest_pause_ms", job.longest_pause_ms);
    visit("attempt", job.attempt);
    visit("checkpoint", job.checkpoint);
    visit("at_time_limit", job.is_at_time_limit);
    visit("communicators", job.communicators);
}

// Processes

void visit_members(auto& visit, Is<Identity> auto& identity) {
    visit("user", identity.user);
    visit("home", identity.home);
    visit("real_home", identity.real_home);
}

void visit_members(auto& visit, Is<ListedGpu> auto& gpu) {
    visit("name", gpu.name, always);
    visit("uuid", gpu.uuid);
    visit("arch", gpu.arch);
    visit("memory_bytes", gpu.memory_bytes);
    visit("ordinal", gpu.ordinal);
}

void visit_members(auto& visit, Is<ListedLibrary> auto& library) {
    visit("path", library.path, always);
    visit("version", library.version);
}

void visit_members(auto& visit, Is<ListedLaunch> auto& launch) {
    visit("number", launch.number);
    visit("kernel", launch.kernel);
    visit("operation", launch.operation);
    visit("module", launch.module);
    visit("grid", launch.grid);
    visit("block", launch.block);
    visit("device", launch.device, launch.device >= 0);
    visit("refused", launch.was_refused);
    visit("stream", launch.stream);
    visit("thread", launch.thread);
    visit("finished", launch.finished);
    visit("blame", launch.blame, launch.blame != Blame::none);
    visit_place(visit, launch.place);
}

void visit_members(auto& visit, Is<ListedProcess> auto& process) {
    QuotedPlace raised_at{process.raised_at};
    visit("pid", process.pid, always);
    visit("mode", process.mode);
    visit("host", process.host);
    visit("rank", process.rank);
    visit_members(visit, process.identity);
    visit("executable", process.executable);
    visit("command", process.command);
    visit("exit_status", process.exit_status);
    visit("signal", process.signal);
    visit("exceptions", process.exceptions);
    visit("raised_at", raised_at);
    visit("python", process.python);
    visit("pytorch", process.pytorch);
    visit("packages", process.packages);
    visit("driver", process.driver);
    visit("driver_cuda", process.driver_cuda);
    visit("visible_devices", process.visible_devices);
    visit("gpus", process.gpus);
    visit("libraries", process.libraries);
    visit("variables", process.variables);
    visit("launches", process.launches);
    visit("job", process.job);
}

// The rest of a report

void visit_members(auto& visit, Is<Table> auto& table) {
    visit("title", table.title);
    visit("columns", table.columns);
    visit("rows", table.rows, always);
    visit("first", table.comes_first);
}

void visit_members(auto& visit, Is<RankGroup> auto& group) {
    visit("kind", group.kind);
    visit("count", group.count, always);
    visit("outcome", group.outcome, always);
    visit("ranks", group.ranks);
}

void visit_members(auto& visit, Is<ListedJob> auto& job) {
    visit("id", job.id);
    visit("scheduler", job.scheduler);
    visit("process_count", job.process_count, always);
    visit("groups", job.groups);
}

void visit_members(auto& visit, Is<NodeComparison::Side> auto& side) { visit("hosts", side.hosts, always); }

void visit_members(auto& visit, Is<NodeComparison> auto& nodes) {
    visit("cause", nodes.cause, always);
    visit("failed", nodes.failed);
    visit("ran", nodes.ran);
    visit("summary", nodes.summary);
    visit("directives", nodes.directives);
}

void visit_members(auto& visit, Is<ListedMachine::Driver> auto& driver) {
    visit("path", driver.path);
    visit("version", driver.version);
    visit("cuda", driver.cuda);
    visit("kernel_module", driver.kernel_module);
}

void visit_members(auto& visit, Is<ListedMachine> auto& machine) {
    visit("host", machine.host, always);
    visit("driver", machine.driver, always);
    visit("gpus", machine.gpus, always);
    visit("visible_devices", machine.visible_devices);
}

void visit_members(auto& visit, Is<ListedBinary> auto& binary) {
    visit("path", binary.path, always);
    visit("cubin", binary.cubin, always);
    visit("ptx", binary.ptx, always);
    visit("runs_on", binary.runs_on);
    visit("images", binary.images);
}

void visit_members(auto& visit, Is<Writer> auto& writer) {
    visit_members(visit, writer.identity);
    visit("host", writer.host);
}

// A posted report numbers its hosts in this order.
void visit_members(auto& visit, Is<Report> auto& report) {
    int schema = Report::format;
    visit("schema", schema);
    visit("findings", report.findings, always);
    visit("action", report.action);
    visit("exclude", report.exclude, report.action == Action::exclude_node || !report.exclude.empty());
    visit("recovered_from", report.recovered_from);
    visit("nodes", report.nodes);
    visit("jobs", report.jobs);
    visit("tables", report.tables);
    visit("hosts", report.hosts);
    visit("processes", report.processes);
    visit("written_by", report.written_by);
    visit("notes", report.notes);
    visit("machine", report.machine);
    visit("binaries", report.binaries);
    visit("verdict", report.verdict);
}

// `cudiag history`

void visit_members(auto& visit, Is<Stay::Failure> auto& failure) {
    visit("cause", failure.cause);
    visit("gpu", failure.gpu);
}

void visit_members(auto& visit, Is<Stay> auto& stay) {
    visit("started_ms", stay.started_ms);
    visit("host", stay.host);
    visit("job", stay.job);
    visit("user", stay.user);
    visit("command", stay.command);
    visit("failures", stay.failures);
}

void visit_members(auto& visit, const History::Count& count) {
    visit("cause", count.cause);
    visit("gpu", count.gpu);
    visit("jobs", count.jobs, always);
}

void visit_members(auto& visit, const History::Node& node) {
    visit("host", node.host, always);
    visit("jobs", node.jobs, always);
    visit("failed", node.failed, always);
    visit("suspect", node.is_suspect, always);
    visit("reason", node.reason);
    visit("failures", node.failures);
}

void visit_members(auto& visit, const History& history) {
    visit("schema", Report::format);
    visit("jobs", history.jobs, always);
    visit("failed", history.failed, always);
    visit("first_ms", history.first_ms);
    visit("last_ms", history.last_ms);
    visit("nodes", history.nodes, always);
    visit("causes", history.causes, always);
    visit("notes", history.notes);
}

// `cudiag archs`

void visit_members(auto& visit, const ArchListing::Error& error) {
    visit("path", error.path, always);
    visit("error", error.error, always);
}

void visit_members(auto& visit, const ArchListing& listing) {
    visit("schema", Report::format);
    visit("binaries", listing.binaries, always);
    visit("errors", listing.errors);
}

// Jupyter

void visit_members(auto& visit, Is<CellMemory> auto& memory) {
    visit("failures_seen", memory.failures_seen, always);
    visit("broken_in", memory.broken_in, always);
    visit("broken_with", memory.broken_with, always);
}

void visit_members(auto& visit, CellSource& source) {
    visit("file", source.file);
    visit("label", source.label);
    visit("lines", source.lines);
}

void visit_members(auto& visit, CellRequest& request) {
    visit("name", request.cell.name);
    visit("output", request.cell.output);
    visit("traceback", request.cell.traceback);
    visit("has_shim", request.cell.has_shim);
    visit("record", request.cell.record);
    visit("sources", request.cell.sources);
    visit("memory", request.memory);
}

void visit_members(auto& visit, const CellAnswer& answer) {
    visit("text", answer.text, always);
    visit("memory", answer.memory);
}

void visit_members(auto& visit, Is<KernelSpec> auto& kernel) {
    visit("argv", kernel.command);
    visit("display_name", kernel.display_name, always);
    visit("language", kernel.language);
    visit("env", kernel.variables, always);
    visit("metadata", kernel.abilities);
}

// `cudiag selftest`

void visit_members(auto& visit, Is<TestedGpu> auto& gpu) {
    visit("name", gpu.name, always);
    visit("arch", gpu.arch, always);
    visit("cuda", gpu.cuda, always);
    visit("obstacle", gpu.obstacle, always);
}

void visit_members(auto& visit, Is<LaunchTimes> auto& times) {
    visit("empty", times.empty, always);
    visit("busy", times.busy, always);
}

}  // namespace cudiag

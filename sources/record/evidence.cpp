#include "sources/record/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "names/libraries.hpp"
#include "sources/binary/versions.hpp"
#include "sources/machine/driver_probe.hpp"
#include "sources/machine/host.hpp"
#include "sources/machine/measure.hpp"
#include "sources/record/calls.hpp"
#include "sources/record/companion.hpp"
#include "sources/record/dumps.hpp"
#include "sources/record/job.hpp"
#include "sources/record/sites.hpp"
#include "support/system/self.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::string take(Variables& variables, const char* name) {
    const auto entry = variables.extract(name);
    return entry.empty() ? "" : entry.mapped();
}

void read_versions(const RecordView& view, const RecordSites& sites, Process& process) {
    for (const std::string& library : process.cuda_libraries) {
        const std::string& version = process.library_versions[library] = library_version(library);
        if (file_name(library).starts_with("libcuda.so") && contains(version, ".")) process.driver_release = version;
    }
    if (process.driver_release.empty() && process.host == host_name()) {  // a container may mount it as libcuda.so.1
        static const std::string module_version = read_host().module_version;
        process.driver_release = module_version;
    }
    for (const std::string& binary : sites.binaries()) {
        if (is_gpu_framework(binary)) process.packages.merge(package_versions(binary));
    }
    std::set<record::Ref> stacks;
    for (const record::Failure& failure : view.failures()) stacks.insert(failure.site.python);
    for (const record::Ref stack : stacks) {
        for (const Frame& frame : sites.python_stack(stack)) process.packages.merge(package_versions(frame.file));
    }
    if (!process.pytorch_version.empty()) process.packages.erase("torch");
}

Process read_process(const RecordView& view, const RecordSites& sites) {
    const record::Header& header = view.header();
    Process process{.pid = header.pid,
                    .host = view.text(header.host),
                    .executable = view.text(header.executable),
                    .python_version = view.text(header.python_version),
                    .started_ms = header.started_ms,
                    .mode = header.mode,
                    .deadline_ms = header.deadline_ms,
                    .scan_mib = header.scan_mib,
                    .layer_ahead = view.text(header.layer_ahead),
                    .layer_beneath = view.text(header.layer_beneath),
                    .has_unknown_python = header.has_unknown_python != 0,
                    .forked_after_init = header.forked_after_init != 0,
                    .ending = header.ending,
                    .ending_code = header.ending_code};
    if (const auto rank = parse_integer(view.text(header.rank))) process.rank = static_cast<int>(*rank);
    static const Pattern runtime(R"(libcudart[^/]*\.so\.(\d\d))");
    for (const std::string& binary : sites.binaries()) {
        process.runtime_major = std::max(process.runtime_major, small_number(runtime.capture_in(binary)));
        if (is_nvidia_library(binary)) process.cuda_libraries.push_back(binary);
        if (process.pytorch_version.empty()) process.pytorch_version = pytorch_version_of(binary);
    }
    process.command = split(view.text(header.command), '\0');
    while (!process.command.empty() && process.command.back().empty()) process.command.pop_back();  // setproctitle pads
    process.variables = view.variables(header.variables);
    const std::string user = take(process.variables, "USER"), login = take(process.variables, "LOGNAME");
    process.identity = identity_from(user.empty() ? login : user, take(process.variables, "HOME"));
    read_versions(view, sites, process);
    return process;
}

Machine recorded_machine(const RecordView& view) {
    const record::Header& header = view.header();
    Machine machine{.driver_path = view.text(header.driver_path),
                    .driver_version = header.driver_version,
                    .platform = platform_name()};
    if (header.driver_path != 0 && machine.driver_path.empty())
        machine.driver_path = "libcuda.so.1";  // damaged, not absent
    if (header.device_count < 0) return machine;
    const auto& devices = view.data().devices;
    machine.visible.emplace();
    for (const record::Device& device :
         std::span(devices).first(std::min(devices.size(), static_cast<std::size_t>(header.device_count)))) {
        const int arch = std::clamp(device.major, 0, 99) * 10 + std::clamp(device.minor, 0, 9);
        machine.visible->push_back({view.text(device.name), uuid_text(device.uuid), arch, device.uses_mps != 0});
    }
    return machine;
}

Surroundings surroundings_of(const RecordView& view, const RecordSites& sites, const Evidence& evidence) {
    Surroundings surroundings{evidence.process.variables, view.text(view.header().working_folder),
                              evidence.process.executable, sites.binaries()};
    for (const FailedCall& call : evidence.failures) {
        for (const Frame& frame : call.site.python) surroundings.files.push_back(frame.file);
    }
    return surroundings;
}

// A program that went on to load packages or CUDA's libraries, or to call CUDA, did without the one that it missed.
// The shim gives the call one argument: the newest module at that time.
bool got_past(const RecordView& view, const FailedCall& call, const std::vector<FailedCall>& calls) {
    const auto is_later_call = [&](const FailedCall& other) { return other.position > call.position; };
    if (call.sequel.work_followed || call.arguments.empty() || std::ranges::any_of(calls, is_later_call)) return true;
    for (record::Ref ref = view.header().modules; ref > call.arguments.front();) {
        const auto module = view.value<record::Module>(ref);
        if (!module || module->previous >= ref) break;
        const std::string path = view.text(module->path);
        if (is_cuda_library(path) || !package_folder(path).empty()) return true;
        ref = module->previous;
    }
    return false;
}

// `surroundings` is null if the process ran on another machine.
void read_load_failures(const RecordView& view, const Surroundings* surroundings, Evidence& evidence) {
    std::vector<FailedCall> kept;
    for (const FailedCall& call : evidence.failures) {
        if (call.function != loader_call) {
            kept.push_back(call);
            continue;
        }
        auto failure = parse_loader_message(call.detail);
        if (!failure || (surroundings != nullptr && !investigate(*failure, *surroundings))) continue;
        FailedCall& named = kept.emplace_back(call_of_loader(failure->message));
        named.site = call.site;
        named.position = call.position;
        named.sequel.work_followed = got_past(view, call, evidence.failures);
        evidence.machine.load_failures.push_back(std::move(*failure));
    }
    evidence.failures = std::move(kept);
}

// What the record says of its machine, and what this machine can add. The calls must have been read.
void read_machine(const RecordView& view, RecordSites& sites, Evidence& evidence) {
    const record::Header& header = view.header();
    evidence.machine = recorded_machine(view);
    evidence.visible_devices = {view.variable(header.visible_devices_at_start),
                                view.variable(header.visible_devices_at_init), header.visible_devices_at_init != 0};
    if (header.init_pid != 0)
        evidence.machine.init_before_fork = {header.init_pid, sites.site(header.init_before_fork)};
    const Surroundings surroundings = surroundings_of(view, sites, evidence);
    const bool is_this_machine = evidence.process.host == host_name();
    read_load_failures(view, is_this_machine ? &surroundings : nullptr, evidence);
    if (is_this_machine) measure_machine(evidence, surroundings);
}

}  // namespace

Evidence evidence_from(const RecordView& view, Symbolizer& symbolizer) {
    RecordSites sites(view, symbolizer);
    Evidence evidence{.process = read_process(view, sites)};
    std::optional<Dump> dump = read_dump_of(view, evidence.gaps);
    read_calls(view, sites, dump.has_value(), evidence);
    if (dump) join_dump(view, std::move(*dump), evidence);
    read_companion(view, sites, evidence);
    read_machine(view, sites, evidence);
    read_job(view, sites, evidence);

    if (view.is_cut() || view.is_damaged()) {
        evidence.gaps.push_back(fmt::format("the record of process {} is {}; this is what was whole", view.header().pid,
                                            view.is_cut() ? "cut short" : "damaged"));
    }
    return evidence;
}

Evidence brief_evidence_from(const RecordView& view, Symbolizer& symbolizer) {
    RecordSites sites(view, symbolizer);
    Evidence evidence{.process = read_process(view, sites)};
    read_machine(view, sites, evidence);
    read_job(view, sites, evidence);
    return evidence;
}

}  // namespace cudiag

#include "cli/sources/record_machine.hpp"

#include <algorithm>

#include "analyzers/libraries.hpp"
#include "analyzers/library_names.hpp"
#include "cli/machine/driver_probe.hpp"
#include "cli/machine/host.hpp"
#include "cli/machine/loader_failure.hpp"
#include "cli/machine/measure.hpp"
#include "cli/sources/record_calls.hpp"
#include "cli/sources/user_code.hpp"

namespace cudiag {
namespace {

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
    if (call.work_followed || call.arguments.empty() || std::ranges::any_of(calls, is_later_call)) return true;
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
        named.work_followed = got_past(view, call, evidence.failures);
        evidence.machine.load_failures.push_back(std::move(*failure));
    }
    evidence.failures = std::move(kept);
}

}  // namespace

void read_machine(const RecordView& view, RecordSites& sites, Evidence& evidence) {
    const record::Header& header = view.header();
    evidence.machine = recorded_machine(view);
    evidence.visible_devices = {read_variable(view, header.visible_devices_at_start),
                                read_variable(view, header.visible_devices_at_init),
                                header.visible_devices_at_init != 0};
    if (header.init_pid != 0)
        evidence.machine.init_before_fork = {header.init_pid, sites.site(header.init_before_fork)};
    const Surroundings surroundings = surroundings_of(view, sites, evidence);
    const bool is_this_machine = evidence.process.host == host_name();
    read_load_failures(view, is_this_machine ? &surroundings : nullptr, evidence);
    if (is_this_machine) measure_machine(evidence, surroundings);
}

}  // namespace cudiag

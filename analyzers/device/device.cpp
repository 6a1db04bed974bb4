#include "analyzers/device/device.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzers/common/gpus.hpp"
#include "analyzers/common/status_only.hpp"
#include "analyzers/device/visible_devices.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int already_in_use = 216;

// The positions of device ordinals among a function's arguments.
std::vector<std::size_t> ordinal_arguments(const std::string& function) {
    static const std::map<std::string, std::vector<std::size_t>> positions{
        {"cudaSetDevice", {0}},
        {"cudaInitDevice", {0}},
        {"cudaGetDeviceProperties", {1}},
        {"cudaDeviceGetAttribute", {2}},
        {"cudaDeviceCanAccessPeer", {1, 2}},
        {"cudaDeviceEnablePeerAccess", {0}},
        {"cudaDeviceGetPCIBusId", {2}},
        {"cudaDeviceGetDefaultMemPool", {1}},
        {"cudaMemcpyPeer", {1, 3}},
        {"cudaMemcpyPeerAsync", {1, 3}},
        {"cuDeviceGet", {1}},
        {"cuDeviceGetAttribute", {2}},
        {"cuDeviceGetName", {2}},
        {"cuDevicePrimaryCtxRetain", {1}},
        {"cuDevicePrimaryCtxGetState", {0}},
    };
    return positions.contains(function) ? positions.at(function) : std::vector<std::size_t>();
}

std::optional<int> bad_ordinal(const FailedCall& call, int limit) {
    for (const std::size_t position : ordinal_arguments(call.function)) {
        const int ordinal = position < call.arguments.size() ? static_cast<int>(call.arguments[position]) : 0;
        if (ordinal < 0 || ordinal >= limit) return ordinal;
    }
    return std::nullopt;
}

// What CUDA_VISIBLE_DEVICES calls the GPU with this ordinal.
std::optional<std::int64_t> listed_number(const std::optional<std::string>& list, std::size_t ordinal) {
    if (!list) return ordinal;
    const std::vector<std::string> entries = split(*list, ',');
    return ordinal < entries.size() ? parse_integer(trim(entries[ordinal])) : std::nullopt;
}

// NVML's number, which is nvidia-smi's. It can differ from the variable's, which counts fastest first.
std::optional<std::int64_t> physical_number(const Machine& machine, const std::optional<std::string>& list,
                                            std::size_t ordinal) {
    const Gpu* gpu = installed_gpu(machine, ordinal);
    return gpu != nullptr ? gpu - machine.installed->data() : listed_number(list, ordinal);
}

void tabulate(Draft& draft, const Machine& machine, const std::optional<std::string>& list) {
    std::vector<std::string> rows;
    for (std::size_t ordinal = 0; ordinal < machine.visible->size(); ++ordinal) {
        const Gpu& gpu = (*machine.visible)[ordinal];
        const auto physical = physical_number(machine, list, ordinal);
        draft.set("ordinal", ordinal).set("name", gpu.name);
        rows.push_back(draft.set("physical", physical ? std::to_string(*physical) : gpu.uuid).sentence("row"));
    }
    draft.fact("devices", rows).set("rows", join(rows, "\n")).evidence(list ? "table_with_list" : "table");
}

Finding analyze_ordinal(const Evidence& evidence, const FailedCall& call) {
    const Machine& machine = evidence.machine;
    const int limit = machine.visible ? static_cast<int>(machine.visible->size()) : 0;
    const auto value = machine.visible ? bad_ordinal(call, limit) : std::nullopt;
    if (!value) return analyze_status(call);
    if (auto finding = blame_list_for_ordinal(evidence, call, *value)) return std::move(*finding);

    Draft draft("bad-device-ordinal", Confidence::certain, call);
    const auto list = list_in_force(evidence, call);
    draft.finding().origin.device = -1;
    draft.fact("value", *value).fact("limit", limit).set("last", limit - 1);
    draft.set("visible", counted(limit, "GPU")).set("range", limit == 1 ? "0" : fmt::format("0 to {}", limit - 1));
    draft.set("list", shell_quoted(list.value_or(""))).summary("summary_value");
    tabulate(draft, machine, list);
    describe_variable(draft, evidence, call);
    describe_absent_entry(draft, evidence, call);
    for (int ordinal = 0; list && ordinal < limit; ++ordinal) {
        if (listed_number(list, static_cast<std::size_t>(ordinal)) != *value) continue;
        return draft.fact("use_ordinal", ordinal).fix("fix_renumber").finding();
    }
    draft.fix("fix_range");
    if (evidence.process.rank && *value >= limit) draft.fix("fix_ranks");
    return draft.finding();
}

bool is_taken(const Machine& machine, const Gpu& gpu, int own_pid) {
    if (gpu.mode != ComputeMode::exclusive) return gpu.mode == ComputeMode::prohibited;
    return !other_users(machine, gpu, own_pid).empty();
}

// Without a context the call has no device, but its arguments may name one. Else CUDA takes the first.
std::size_t ordinal_asked_for(const FailedCall& call) {
    const std::vector<std::size_t> positions = ordinal_arguments(call.function);
    if (!positions.empty() && positions.front() < call.arguments.size())
        return static_cast<unsigned>(call.arguments[positions.front()]);
    return static_cast<std::size_t>(std::max(call.device, 0));
}

Finding analyze_busy(const Evidence& evidence, const FailedCall& call) {
    const Machine& machine = evidence.machine;
    std::vector<std::size_t> busy = busy_ordinals(evidence);
    const std::size_t asked = ordinal_asked_for(call);
    const bool is_proved = std::ranges::find(busy, asked) != busy.end();
    Draft draft("device-busy", is_proved ? Confidence::certain : Confidence::likely, call);
    if (!busy.empty()) return describe_busy_gpu(draft, evidence, is_proved ? asked : busy.front());
    const Gpu* gpu = installed_gpu(machine, asked);
    draft.summary().set("ordinal", asked);
    if (gpu != nullptr && gpu->mode == ComputeMode::shared) {
        draft.finding().confidence = Confidence::possible;
        return draft.summary("summary_unavailable").evidence("mode_is_shared").fix("fix_unavailable").finding();
    }
    if (gpu != nullptr && gpu->mode == ComputeMode::exclusive) draft.fact("compute_mode", "exclusive").evidence("left");
    return draft.fix().finding();
}

Finding analyze_fork(const Evidence& evidence, const FailedCall& call) {
    Draft draft("fork-after-init", Confidence::certain, call);
    const auto& earlier = evidence.machine.init_before_fork;
    const bool has_place = earlier && earlier->site.user;
    draft.summary().set("pid", evidence.process.pid);
    if (earlier) draft.fact("parent_pid", earlier->pid);
    if (has_place) draft.fact("initialised_at", place_of(earlier->site));
    if (earlier) draft.evidence(has_place ? "initialised_at" : "initialised_by");
    const bool is_python = !evidence.process.python_version.empty();
    if (is_python) draft.fix("fix_spawn");
    if (has_place) draft.fix("fix_move");
    if (!is_python) draft.fix("fix_exec");
    return draft.finding();
}

}  // namespace

std::vector<std::size_t> busy_ordinals(const Evidence& evidence) {
    const Machine& machine = evidence.machine;
    std::vector<std::size_t> busy;
    for (std::size_t ordinal = 0; machine.visible && ordinal < machine.visible->size(); ++ordinal) {
        const Gpu* gpu = installed_gpu(machine, ordinal);
        if (gpu != nullptr && is_taken(machine, *gpu, evidence.process.pid)) busy.push_back(ordinal);
    }
    return busy;
}

Finding describe_busy_gpu(Draft draft, const Evidence& evidence, std::size_t ordinal) {
    const Machine& machine = evidence.machine;
    const Gpu& gpu = *installed_gpu(machine, ordinal);
    const bool is_prohibited = gpu.mode == ComputeMode::prohibited;
    draft.fact("device", ordinal).set("gpu", gpu.name).set("uuid", gpu.uuid);
    draft.fact("compute_mode", is_prohibited ? "prohibited" : "exclusive");
    draft.summary(is_prohibited ? "summary_prohibited" : "summary_exclusive");
    const std::vector<GpuProcess> users = other_users(machine, gpu, evidence.process.pid);
    if (!users.empty()) {
        const GpuProcess& user = users.front();
        draft.fact("holder_pid", user.pid).set("named", user.name.empty() ? "" : " (" + user.name + ")");
        if (user.has_foreign_id) draft.set("named", draft.sentence("of_host"));
        draft.set("holding", user.used_bytes ? ", with " + byte_size(*user.used_bytes) : "").evidence("holder");
    }
    if (is_prohibited) draft.evidence("mode_is_prohibited");
    const std::vector<std::size_t> busy = busy_ordinals(evidence);
    std::size_t idle = 0;
    while (std::ranges::find(busy, idle) != busy.end()) ++idle;
    if (installed_gpu(machine, idle) != nullptr) draft.fact("use_ordinal", idle).fix("fix_idle");
    if (!is_prohibited) draft.fix(users.front().has_foreign_id ? "fix_wait_for_host" : "fix_wait");
    return draft.fix("fix_mode").finding();
}

std::optional<Finding> analyze_device(const Evidence& evidence, const FailedCall& call) {
    if (returned(call, status::not_initialised) && evidence.process.forked_after_init)
        return analyze_fork(evidence, call);
    if (returned(call, status::unavailable) || returned(call, already_in_use)) return analyze_busy(evidence, call);
    if (returned(call, status::no_device)) return analyze_no_device(evidence, call);
    if (!returned(call, status::invalid_device)) return std::nullopt;
    if (auto finding = evidence.machine.visible ? std::nullopt : analyze_list(evidence, call)) return finding;
    return analyze_ordinal(evidence, call);
}

}  // namespace cudiag

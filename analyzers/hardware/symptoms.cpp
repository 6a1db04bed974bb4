#include "analyzers/hardware/symptoms.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "analyzers/common/gpus.hpp"
#include "analyzers/hardware/xid_need.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int fell_off_the_bus = 79, action_changed = 154;

XidNeed need_after(const Xid& xid) {
    if (xid.is_of_switch) return contains(xid.line, ", Fatal") ? XidNeed::reset : XidNeed::nothing;
    return need_after_xid(xid.code, xid.line);
}

const Gpu* gpu_at(const Machine& machine, const std::string& bus) {
    if (!machine.installed) return nullptr;
    const auto found = std::ranges::find(*machine.installed, bus, &Gpu::bus);
    return found != machine.installed->end() && !found->is_lost ? &*found : nullptr;
}

bool is_gone(const Xid& xid, const Machine& machine) {
    return xid.code == fell_off_the_bus && !xid.is_of_switch && gpu_at(machine, xid.bus) == nullptr;
}

bool was_cured(const Xid& xid, std::span<const Xid> later, const Machine& machine) {
    if (machine.host && std::ranges::count(machine.host->passed_through, xid.bus) != 0) return true;
    if (is_gone(xid, machine)) return false;
    const Gpu* gpu = gpu_at(machine, xid.bus);
    const auto withdraws_action = [&](const Xid& other) {
        return other.bus == xid.bus && other.code == action_changed && contains(other.line, "to 0x0");
    };
    return xid.precedes_driver_load || (gpu != nullptr && gpu->recovery == Recovery::none) ||
           std::ranges::any_of(later, withdraws_action);
}

struct Concerned {
    std::vector<const Gpu*> gpus;
    bool are_all_known;  // else any bus may be theirs
};

// A lost GPU has no UUID and no address any more, and stops CUDA from starting at all.
Concerned concerned_gpus(const Evidence& evidence, int device) {
    const Machine& machine = evidence.machine;
    const bool is_whole_node = evidence.checkup && evidence.checkup->is_for_whole_node;
    Concerned concerned{{}, machine.visible && !is_whole_node};
    for (std::size_t ordinal = 0; machine.visible && ordinal < machine.visible->size(); ++ordinal) {
        if (device >= 0 && std::cmp_not_equal(ordinal, device)) continue;
        const Gpu* gpu = installed_gpu(machine, ordinal);
        if (gpu != nullptr) concerned.gpus.push_back(gpu);
        concerned.are_all_known = concerned.are_all_known && gpu != nullptr && !gpu->bus.empty();
    }
    for (std::size_t index = 0; machine.installed && index < machine.installed->size(); ++index) {
        const Gpu& gpu = (*machine.installed)[index];
        const bool stops_all = gpu.is_lost || (evidence.checkup && gpu.recovery == Recovery::reboot);
        if (is_whole_node || (stops_all && (!concerned.are_all_known || evidence.checkup)))
            concerned.gpus.push_back(&gpu);
    }
    return concerned;
}

void add_xids(Symptoms& symptoms, const Evidence& evidence, const Concerned& concerned) {
    const Machine& machine = evidence.machine;
    const std::vector<Xid> all = machine.xids.value_or(std::vector<Xid>());
    for (std::size_t at = 0; at < all.size(); ++at) {
        const Xid& xid = all[at];
        const bool is_here =
            !concerned.are_all_known || xid.is_of_switch || std::ranges::count(concerned.gpus, xid.bus, &Gpu::bus) != 0;
        const bool is_of_node = evidence.checkup && (is_gone(xid, machine) || contains(xid.line, "Reboot"));
        if ((!is_here && !is_of_node) || need_after(xid) == XidNeed::nothing) continue;
        const bool is_over = evidence.checkup && need_after(xid) == XidNeed::reset &&
                             was_cured(xid, std::span(all).subspan(at + 1), machine);
        if (!is_over) symptoms.xids.push_back(xid);
    }
}

}  // namespace

bool Symptoms::need_reset() const {
    return is_present() || std::ranges::any_of(xids, [](const Xid& xid) { return need_after(xid) == XidNeed::reset; });
}

Symptoms symptoms_of(const Evidence& evidence, int device) {
    const Concerned concerned = concerned_gpus(evidence, device);
    Symptoms symptoms;
    for (const Gpu* gpu : concerned.gpus) {
        // Remapping that waits for a reset may be old, and does not explain a program's fault.
        const bool lacks_row = evidence.checkup && (gpu->awaits_remapping || gpu->has_failed_remapping);
        if (gpu->is_lost) symptoms.lost = gpu;
        if (gpu->recovery.value_or(Recovery::none) != Recovery::none || lacks_row) symptoms.ailing = gpu;
        if (gpu->uncorrected_errors != 0) symptoms.with_errors = gpu;
    }
    const std::optional<Host>& host = evidence.machine.host;
    if (evidence.checkup && host && !host->silent.empty()) symptoms.silent_bus = host->silent.front();
    add_xids(symptoms, evidence, concerned);
    return symptoms;
}

}  // namespace cudiag

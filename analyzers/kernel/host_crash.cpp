#include "analyzers/kernel/host_crash.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analyzers/common/draft.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool is_inside_cuda_copy(const Site& site) {
    return std::ranges::any_of(site.native, [](const Frame& frame) {
        return frame.function.starts_with("cudaMemcpy") || frame.function.starts_with("cuMemcpy");
    });
}

const char* summary_of(const HostCrash& crash) {
    if (crash.address < crash.allocation.address) return "summary_before";
    if (crash.access == record::Access::unknown) return "summary";
    return crash.access == record::Access::write ? "summary_write" : "summary_read";
}

const char* fix_of(const HostCrash& crash, const Process& process) {
    if (crash.address < crash.allocation.address) return "fix_free";
    if (is_inside_cuda_copy(crash.site)) return "fix_direction";
    return crash.site.python.empty() || process.pytorch_version.empty() ? "fix" : "fix_pytorch";
}

}  // namespace

Finding analyze_host_crash(const Evidence& evidence) {
    const HostCrash& crash = *evidence.host_crash;
    const Allocation& allocation = crash.allocation;
    const bool is_inside = crash.address >= allocation.address;
    // A freed range may have been mapped again, by anything.
    Draft draft("device-pointer-on-host", is_inside && !allocation.is_freed ? Confidence::certain : Confidence::likely);
    draft.finding().origin = {.site = crash.site, .device = allocation.device, .exact = true};
    draft.fact("address", fmt::format("{:#x}", crash.address)).bytes("size", allocation.size);
    draft.fact("allocated_at", place_of(Site{.user = allocation.made_at})).summary(summary_of(crash));
    draft.set("offset", is_inside ? crash.address - allocation.address : allocation.address - crash.address);
    if (allocation.is_segment) {
        draft.evidence("in_segment");
    } else {
        draft.evidence(is_inside ? "inside" : "just_before");
    }
    if (allocation.is_freed) draft.fact("freed_at", place_of(Site{.user = allocation.freed_at})).evidence("freed");
    return draft.fix(fix_of(crash, evidence.process)).finding();
}

}  // namespace cudiag

#include "analyzers/kernel/offences.hpp"

#include <algorithm>
#include <array>

#include "analyzers/culprit/launch.hpp"
#include "analyzers/kernel/pointers.hpp"
#include "cudiag/signature.hpp"

namespace cudiag {
namespace {

using Route = PointerArgument::Route;

enum class Offence : std::uint8_t { freed, host, other_gpu, too_large };
constexpr std::array causes{"use-after-free", "host-pointer", "wrong-device", "index-overflow"};

bool commits(Offence offence, const PointerArgument& pointer, const Launch& launch, const Fault& fault) {
    // A copy may be given host memory, another GPU's, or any amount.
    if (offence != Offence::freed && is_copy(launch.kernel.mangled)) return false;
    // A library's structs hold the host's addresses for its own ends, and stale ones where they are not filled in.
    const bool may_be_idle = pointer.route == Route::word && (!is_users_kernel(launch) || pointer.address % 2 != 0);
    switch (offence) {
        case Offence::freed: return pointer.allocation && pointer.allocation->is_freed;
        case Offence::host: return pointer.is_pageable && !fault.pageable_is_legal && !may_be_idle;
        case Offence::other_gpu: return pointer.allocation && pointer.allocation->is_out_of_reach && !may_be_idle;
        case Offence::too_large: return elements_ahead(pointer) > std::uint64_t{1} << 31;
    }
    return false;
}

struct Offender {
    Offence offence;
    const Candidate* candidate;
    const Launch* launch;
    const PointerArgument* pointer;

    // A struct often holds both the host's copy and the GPU's.
    Confidence confidence() const {
        const auto is_twin = [&](const PointerArgument& other) {
            return other.route == Route::member && other.allocation && other.type == pointer->type;
        };
        const bool may_be_spare = offence == Offence::host && pointer->route == Route::member &&
                                  std::ranges::any_of(launch->pointers, is_twin);
        return pointer->route == Route::word || may_be_spare ? Confidence::possible : Confidence::likely;
    }
};

std::vector<Offender> offenders_among(const Culprit& all, const Fault& fault) {
    std::vector<Offender> found;
    for (const Candidate& candidate : all.candidates()) {
        for (const Launch* launch : all.launches_of(candidate)) {
            for (const PointerArgument& pointer : launch->pointers) {
                for (const Offence offence : {Offence::freed, Offence::host, Offence::other_gpu, Offence::too_large}) {
                    // Size alone is no offence, so it does not pick one kernel from several.
                    if (offence == Offence::too_large && all.exact() == nullptr) continue;
                    if (commits(offence, pointer, *launch, fault))
                        found.push_back({offence, &candidate, launch, &pointer});
                }
            }
        }
    }
    return found;
}

void describe_host_pointer(Draft& draft, const PointerArgument& pointer, const char* usual_fix) {
    if (pointer.is_device_variable) {
        draft.summary("summary_symbol").evidence("symbol_is").fix("fix_symbol");
        return;
    }
    draft.summary("summary_kernel").evidence(pointer.variable.empty() ? "pointer_is" : "variable_is");
    const std::string_view target = std::string_view(pointer.type).substr(0, pointer.type.find('*'));
    const bool may_be_this = pointer.route == Route::capture && !target.empty() && scalar_type(target) == nullptr &&
                             !target.ends_with(" int") && target != "void";
    if (may_be_this) draft.fix("fix_this");
    if (pointer.type.ends_with("**")) draft.fix("fix_table");
    if (pointer.type.ends_with('&')) {
        draft.fix("fix_reference");
    } else {
        draft.fix(pointer.route == Route::parameter ? usual_fix : "fix_inside");
    }
}

}  // namespace

std::optional<Finding> analyze_pointers(const Evidence& evidence, const Culprit& all) {
    const std::vector<Offender> offenders = offenders_among(all, *evidence.fault);
    if (offenders.empty()) return std::nullopt;
    const Offender first = std::ranges::min(offenders, {}, [](const Offender& one) {
        return std::tuple(one.confidence(), one.offence, one.pointer->route);
    });
    const PointerArgument& pointer = *first.pointer;
    Culprit culprit = all;
    culprit.narrow_to(*first.candidate, *first.launch);
    Draft draft = culprit.draft(causes.at(static_cast<std::size_t>(first.offence)), first.confidence());
    name_pointer(draft, pointer)
        .set("device", first.launch->device)
        .set("kernel", "`" + first.launch->kernel.name + "`");
    if (first.offence == Offence::too_large) draft.fact("elements", elements_ahead(pointer));
    if (pointer.allocation && pointer.allocation->is_out_of_reach)
        draft.fact("owner_device", pointer.allocation->device);
    const bool is_pytorch = !evidence.process.pytorch_version.empty() && !evidence.process.python_version.empty();
    const char* fix = is_pytorch ? "fix_pytorch" : "fix_cuda";
    if (first.offence == Offence::freed && first.candidate->launch->graph)
        fix = is_pytorch ? "fix_pytorch_graph" : "fix_graph";
    if (first.offence == Offence::freed && !is_pytorch) {
        if (pointer.allocation->ending == Allocation::Ending::reset) fix = "fix_reset";
        if (pointer.allocation->ending == Allocation::Ending::destructor) draft.fix("fix_owner");
    }
    if (first.offence == Offence::host) {
        describe_host_pointer(draft, pointer, fix);
    } else {
        draft.summary("summary_kernel").evidence("pointer_is").fix(fix);
    }
    draft.evidence(pointer.route == Route::word ? "untyped_word" : "no_fault_address");
    if (first.confidence() == Confidence::possible && !is_pytorch) draft.fix("confirm_access");
    return culprit.finish(draft);
}

}  // namespace cudiag

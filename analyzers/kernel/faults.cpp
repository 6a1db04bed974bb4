#include "analyzers/kernel/faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>

#include "analyzers/common/status_only.hpp"
#include "analyzers/culprit/culprit.hpp"
#include "analyzers/data/assertions.hpp"
#include "analyzers/dump/dump.hpp"
#include "names/exceptions.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::uint64_t past_int32 = std::uint64_t{1} << 31;

// Of what a pointer points to; 0 if not known.
std::uint64_t element_size(std::string type) {
    static const std::map<std::string, std::uint64_t> sizes{
        {"char", 1},          {"signed char", 1},   {"unsigned char", 1},
        {"bool", 1},          {"short", 2},         {"unsigned short", 2},
        {"__half", 2},        {"__nv_bfloat16", 2}, {"c10::Half", 2},
        {"c10::BFloat16", 2}, {"int", 4},           {"unsigned int", 4},
        {"float", 4},         {"__half2", 4},       {"long", 8},
        {"unsigned long", 8}, {"long long", 8},     {"unsigned long long", 8},
        {"double", 8},        {"float2", 8},        {"int2", 8},
        {"float4", 16},       {"int4", 16},         {"uint4", 16},
        {"double2", 16}};
    if (std::ranges::count(type, '*') != 1) return 0;
    type.resize(std::min(type.find('*'), type.find(" const")));
    return sizes.contains(type) ? sizes.at(type) : 0;
}

std::uint64_t elements_ahead(const PointerArgument& pointer) {
    const std::uint64_t size = element_size(pointer.type);
    return size != 0 ? bytes_ahead(pointer) / size : 0;
}

struct Offence {
    const char* cause;
    bool (*is_shown_by)(const PointerArgument&, const Fault&);
};

constexpr std::array<Offence, 4> offences{{
    {"use-after-free",
     [](const PointerArgument& one, const Fault&) { return one.allocation && one.allocation->is_freed; }},
    {"host-pointer",
     [](const PointerArgument& one, const Fault& fault) { return one.is_pageable && !fault.pageable_is_legal; }},
    {"wrong-device",
     [](const PointerArgument& one, const Fault&) { return one.allocation && one.allocation->is_out_of_reach; }},
    {"index-overflow", [](const PointerArgument& one, const Fault&) { return elements_ahead(one) > past_int32; }},
}};

std::string place_or_unknown(const std::optional<Frame>& place) { return place_of(Site{.user = place}); }

std::span<const PointerArgument> pointers_of(const Culprit& culprit) {
    if (culprit.likeliest() == nullptr || culprit.is_copy()) return {};
    return culprit.likeliest()->launch->pointers;
}

// CUDA does not tell the address of an illegal access, so none of these is more than likely.
std::optional<Finding> analyze_pointers(const Evidence& evidence, const Culprit& all) {
    for (const Offence& offence : offences) {
        const auto offends = [&](const PointerArgument& one) { return offence.is_shown_by(one, *evidence.fault); };
        const auto has_offender = [&](const Candidate& one) {
            // A copy may be given host memory, another GPU's, or any amount.
            const bool can_offend = !is_copy(one.launch->kernel.mangled) || &offence == &offences.front();
            return can_offend && std::ranges::any_of(one.launch->pointers, offends);
        };
        const auto first = std::ranges::find_if(all.candidates(), has_offender);
        const bool is_overflow = &offence == &offences.back();
        // Size alone is no offence, so it does not pick one kernel from several.
        if (first == all.candidates().end() || (is_overflow && all.exact() == nullptr)) continue;
        Culprit culprit = all;
        culprit.prefer([&](const Candidate& one) { return one.launch == first->launch; });
        const PointerArgument& pointer = *std::ranges::find_if(first->launch->pointers, offends);
        Draft draft = culprit.draft(offence.cause, Confidence::likely);
        name_pointer(draft, pointer);
        draft.set("device", first->launch->device).set("kernel", "`" + first->launch->kernel.name + "`");
        if (is_overflow) draft.fact("elements", elements_ahead(pointer));
        if (pointer.allocation && pointer.allocation->is_out_of_reach)
            draft.fact("owner_device", pointer.allocation->device);
        draft.summary("summary_kernel").evidence("pointer_is").evidence("no_fault_address");
        draft.fix(evidence.process.pytorch_version.empty() ? "fix_cuda" : "fix_pytorch");
        return culprit.finish(draft);
    }
    return std::nullopt;
}

// Adds what the pointers show when they prove nothing.
void describe_innocent_pointers(Draft& draft, const Evidence& evidence, const Culprit& culprit) {
    std::vector<std::string> rows;
    for (const PointerArgument& pointer : pointers_of(culprit)) {
        Draft words(draft.finding().cause, draft.finding().confidence);
        name_pointer(words, pointer).set("ahead", bytes_ahead(pointer));
        const char* kind = pointer.allocation ? "row_live" : "row_unknown";
        if (pointer.is_pageable) kind = "row_pageable";
        const bool is_large = bytes_ahead(pointer) > past_int32;
        const bool is_in_segment = pointer.allocation && pointer.allocation->is_segment;
        // A segment's end is not its tensor's, and the line that made it may have wanted another tensor.
        if (is_in_segment && !is_large) continue;
        if (is_large) kind = is_in_segment ? "row_large_segment" : "row_large";
        if (pointer.address == 0) {
            kind = "row_null";
            draft.fact("null_argument", pointer.name);
        }
        rows.push_back(words.sentence(kind));
    }
    if (!rows.empty()) draft.finding().evidence.push_back(join(rows, "\n"));
    if (draft.finding().facts.contains("null_argument")) draft.fix("fix_null");
    if (!rows.empty() && !evidence.fault->has_all_allocations) draft.evidence("lapse.allocations_lost");
    const bool may_cache_memory = !evidence.process.pytorch_version.empty() || !evidence.process.python_version.empty();
    if (may_cache_memory) draft.evidence("cached_frees");
}

void describe_alignment(Draft& draft, const Culprit& culprit) {
    for (const PointerArgument& pointer : pointers_of(culprit)) {
        const std::uint64_t size = element_size(pointer.type);
        if (size == 0 || pointer.address % size == 0) continue;
        name_pointer(draft, pointer).fact("alignment", size).set("excess", pointer.address % size);
        draft.evidence("pointer_is").fix("fix_pointer");
        return;
    }
}

}  // namespace

std::uint64_t bytes_ahead(const PointerArgument& pointer) {
    return pointer.allocation ? pointer.allocation->address + pointer.allocation->size - pointer.address : 0;
}

Draft& name_pointer(Draft& draft, const PointerArgument& pointer) {
    draft.fact("argument", pointer.name).fact("address", fmt::format("{:#x}", pointer.address));
    draft.set("pointer", pointer.type.empty() ? pointer.name : fmt::format("{} ({})", pointer.name, pointer.type));
    if (!pointer.allocation) return draft;
    const Allocation& allocation = *pointer.allocation;
    draft.fact("allocated_at", place_or_unknown(allocation.made_at)).fact("allocation_bytes", allocation.size);
    draft.set("size", byte_size(allocation.size)).set("owner", allocation.device);
    if (allocation.is_freed) draft.fact("freed_at", place_or_unknown(allocation.freed_at));
    return draft;
}

Finding analyze_kernel_fault(const Evidence& evidence) {
    const std::string named = cause_of_status(evidence.fault->status);
    const Culprit culprit(evidence);
    const GpuException* dumped = dumped_exception(evidence);
    const bool is_illegal_address = evidence.fault->status.code == status::illegal_address &&
                                    (dumped == nullptr || !is_beyond_shared_or_local(dumped->number));
    if (is_illegal_address) {
        if (auto finding = analyze_unchecked_values(evidence, culprit)) return std::move(*finding);
        if (auto finding = analyze_pointers(evidence, culprit)) return std::move(*finding);
    }
    Draft draft = culprit.draft(named != "unknown" ? named : "kernel-failure", Confidence::certain);
    if (is_illegal_address) describe_innocent_pointers(draft, evidence, culprit);
    if (named == "misaligned-address") describe_alignment(draft, culprit);
    draft.summary().fix(is_illegal_address && culprit.is_copy() && culprit.exact() != nullptr ? "fix_copy" : "fix");
    return culprit.finish(draft);
}

}  // namespace cudiag

#include "analyzers/kernel/faults.hpp"

#include <algorithm>

#include "analyzers/common/status_only.hpp"
#include "analyzers/culprit/culprit.hpp"
#include "analyzers/culprit/launch.hpp"
#include "analyzers/data/assertions.hpp"
#include "analyzers/dump/dump.hpp"
#include "analyzers/kernel/offences.hpp"
#include "analyzers/kernel/pointers.hpp"
#include "analyzers/kernel/sizes.hpp"
#include "names/exceptions.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::uint64_t past_int32 = std::uint64_t{1} << 31;

// Null if the pointer would tell the reader nothing.
const char* row_for(const PointerArgument& pointer, const Launch& launch) {
    // What lies in a library's structs, or has no type, means something only to whoever wrote the kernel.
    const bool is_plain =
        pointer.route == PointerArgument::Route::parameter &&
        (!pointer.type.empty() || (pointer.allocation && !pointer.allocation->is_segment) || launch.product);
    if (!is_plain && !is_users_kernel(launch)) return nullptr;
    if (pointer.address == 0) return "row_null";
    if (pointer.is_pageable) return pointer.route == PointerArgument::Route::word ? nullptr : "row_pageable";
    if (!pointer.allocation) return "row_unknown";
    const bool is_large = bytes_ahead(pointer) > past_int32;
    // A segment's end is not its tensor's, and the line that made it may have wanted another tensor.
    if (pointer.allocation->is_segment) return is_large ? "row_large_segment" : nullptr;
    if (is_large) return "row_large";
    return element_size(pointer) > 1 ? "row_elements" : "row_live";
}

// Adds what the pointers show when they prove nothing.
void describe_innocent_pointers(Draft& draft, const Evidence& evidence, const Launch& launch) {
    constexpr std::size_t most_rows = 8;
    std::vector<std::string> rows;
    for (const PointerArgument& pointer : launch.pointers) {
        const char* row = row_for(pointer, launch);
        if (row == nullptr) continue;
        Draft words(draft.finding().cause, draft.finding().confidence);
        name_pointer(words, pointer).set("ahead", bytes_ahead(pointer));
        words.set("elements", counted(static_cast<std::int64_t>(elements_ahead(pointer)), "element"));
        // The rows that show something amiss come first, so that they are not the ones left out.
        const bool is_amiss = rows.size() >= most_rows && !pointer.allocation;
        rows.insert(is_amiss ? rows.begin() : rows.end(), words.sentence(row));
        if (pointer.address == 0) draft.fact("null_argument", pointer.name);
        if (row == std::string_view("row_unknown") && is_users_kernel(launch) && evidence.fault->has_all_allocations)
            draft.set("argument", pointer.name).fix("fix_unset");
    }
    if (rows.size() > most_rows) {
        draft.set("more", rows.size() - most_rows).fact("pointers", rows);
        rows.resize(most_rows);
        rows.push_back(draft.sentence("row_more"));
    }
    if (!rows.empty()) draft.finding().evidence.push_back(join(rows, "\n"));
    if (draft.finding().facts.contains("null_argument")) draft.fix("fix_null");
    if (!rows.empty() && !evidence.fault->has_all_allocations) draft.evidence("lapse.allocations_lost");
}

// So that silence about a pointer is not taken for a clean bill.
void say_what_was_unread(Draft& draft, const Culprit& culprit) {
    for (const Candidate& candidate : culprit.candidates()) {
        const Launch& launch = *candidate.launch;
        if (launch.graph && !launch.graph->has_all_nodes && is_users_kernel({.site = launch.site})) {
            draft.evidence("unread_graph");
            return;
        }
    }
    const Launch* launch = culprit.likeliest_launch();
    if (launch == nullptr || !is_users_kernel(*launch)) return;
    if (launch->has_unknown_parameters) draft.evidence("unread_parameters");
    if (!launch->unread.empty()) draft.fact("unread_arguments", launch->unread).evidence("unread_arguments");
}

void describe_illegal_address(Draft& draft, const Evidence& evidence, const Culprit& culprit) {
    const Launch* launch = culprit.is_copy() ? nullptr : culprit.likeliest_launch();
    if (launch != nullptr && describe_product(draft, *launch)) return;
    if (launch != nullptr) describe_innocent_pointers(draft, evidence, *launch);
    if (launch != nullptr && is_users_kernel(*launch)) suggest_sizes(draft, *launch);
    say_what_was_unread(draft, culprit);
    const bool may_cache_memory = !evidence.process.pytorch_version.empty() || !evidence.process.python_version.empty();
    if (may_cache_memory) draft.evidence("cached_frees");
    draft.summary().fix(culprit.is_copy() && culprit.exact() != nullptr ? "fix_copy" : "fix");
}

void describe_alignment(Draft& draft, const Launch& launch) {
    for (const PointerArgument& pointer : launch.pointers) {
        // A struct is aligned as its members are, whatever its size.
        const std::uint64_t size = element_size({.type = pointer.type});
        if (size == 0 || pointer.address % size == 0) continue;
        name_pointer(draft, pointer).fact("alignment", size).set("excess", pointer.address % size);
        draft.evidence("pointer_is").fix("fix_pointer");
        return;
    }
    constexpr std::uint64_t widest = 16;
    const auto odd = std::ranges::find_if(
        launch.pointers, [](const PointerArgument& one) { return one.allocation && one.address % widest != 0; });
    if (odd != launch.pointers.end() && is_users_kernel(launch))
        name_pointer(draft, *odd).set("excess", odd->address % widest).evidence("maybe_wider");
}

}  // namespace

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
    if (is_illegal_address) {
        describe_illegal_address(draft, evidence, culprit);
    } else {
        const Launch* launch = culprit.is_copy() ? nullptr : culprit.likeliest_launch();
        if (named == "misaligned-address" && launch != nullptr) describe_alignment(draft, *launch);
        draft.summary().fix();
    }
    return culprit.finish(draft);
}

}  // namespace cudiag

// Faults other than assertions.
#include "analyzers/addresses.hpp"
#include "analyzers/families.hpp"

namespace cudiag {

Finding analyze_kernel_fault(const Evidence& evidence) {
    const std::string named = cause_of_status(evidence.fault->status);
    const Culprit culprit(evidence);
    const bool is_illegal_address = evidence.fault->status.code == status::illegal_address;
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

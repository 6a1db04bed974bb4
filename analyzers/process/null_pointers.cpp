#include "analyzers/process/null_pointers.hpp"

#include <algorithm>

#include "analyzers/blame/calls.hpp"
#include "analyzers/common/draft.hpp"
#include "analyzers/culprit/culprit.hpp"
#include "names/symbols.hpp"

namespace cudiag {

std::optional<NullUse> null_use_behind_fault(const Evidence& evidence) {
    if (evidence.fault->status.code != status::illegal_address) return std::nullopt;
    const Culprit culprit(evidence);
    for (const Candidate& candidate : culprit.candidates()) {
        const Launch& launch = *candidate.launch;
        for (const PointerArgument& pointer : launch.pointers) {
            if (const FailedCall* allocation = allocation_behind(evidence, pointer, evidence.fault->position))
                return NullUse{allocation, "`" + launch.kernel.name + "`", pointer.name, launch.site};
        }
    }
    return std::nullopt;
}

std::optional<NullUse> null_use_in(const Evidence& evidence, const FailedCall& refused) {
    for (const PointerArgument& pointer : refused.pointers) {
        // A refused call's pointers are not held against the host's memory, which may lie low.
        if (pointer.address != 0) continue;
        if (const FailedCall* allocation = allocation_behind(evidence, pointer, refused.position))
            return NullUse{allocation, refused.function, pointer.name, refused.site};
    }
    return std::nullopt;
}

void add_null_use(Finding& finding, const NullUse& use, const Finding& effect) {
    finding.confidence = std::max(finding.confidence, Confidence::likely);
    finding.facts["null_argument"] = use.argument;
    const Values values{{"user", use.user},
                        {"place", place_of(use.site)},
                        {"argument", use.argument},
                        {"call", use.allocation->function}};
    finding.evidence.insert(finding.evidence.begin(), sentence("blame.null_used", values));
    finding.fixes.push_back(sentence("blame.check_allocation", values));
    for (Consequence consequence : effect.consequences) {
        consequence.remark = sentence("blame.null_follows");
        finding.consequences.push_back(std::move(consequence));
    }
}

}  // namespace cudiag

#include "analyzers/common/status_only.hpp"

#include <algorithm>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "names/statuses.hpp"

namespace cudiag {

std::string cause_of_status(const Status& status) {
    // The catalogue knows the driver's codes by the runtime's names.
    const std::string name =
        uses_cuda_codes(status.library) ? status_of(Library::runtime, status.code).name : status.name;
    for (const auto& [id, cause] : catalogue().causes) {
        if (std::ranges::count(cause.statuses, name) != 0) return id;
    }
    return "unknown";
}

Finding analyze_status(const FailedCall& call) {
    std::string cause = cause_of_status(call.status);
    for (const Status& inner : call.beneath) {
        if (cause == "unknown") cause = cause_of_status(inner);
    }
    Draft draft(cause, cause == "unknown" ? Confidence::possible : Confidence::likely, call);
    draft.summary();
    if (!call.detail.empty()) draft.evidence("library_says");
    const StatusHelp* help = help_for(call.status);
    if (help != nullptr) draft.set("meaning", help->meaning).set("outlook", help->outlook).evidence("status_means");
    if (cause == "unknown" && help != nullptr && !help->step_is_cudiag_run) {
        draft.finding().fixes.push_back(help->next_step);
    } else {
        draft.fix();
    }
    return draft.finding();
}

}  // namespace cudiag

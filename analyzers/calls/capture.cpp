// Calls that a CUDA graph's capture forbids.
#include "analyzers/calls/calls.hpp"

#include <algorithm>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int invalidated = 901;

std::optional<Status> capture_status(const FailedCall& call) {
    const auto is_one = [](const Status& status) {
        return uses_cuda_codes(status.library) && is_capture_error(status.code);
    };
    if (is_one(call.status)) return call.status;
    const auto inner = std::ranges::find_if(call.beneath, is_one);
    return inner != call.beneath.end() ? std::optional(*inner) : std::nullopt;
}

// Once a capture is broken, every later call in it fails too. Asking about a stream breaks nothing.
const FailedCall& first_to_break(const Evidence& evidence, const FailedCall& seen) {
    const FailedCall* first = &seen;
    for (const FailedCall& call : evidence.failures) {
        const bool is_same_capture = call.capture && seen.capture && call.capture->id == seen.capture->id;
        if (!is_same_capture || returned(call, invalidated) ||
            contains_any(call.function, {"IsCapturing", "GetCaptureInfo"}))
            continue;
        if (returned(*first, invalidated) || call.position < first->position) first = &call;
    }
    return *first;
}

const char* fix_for(const FailedCall& call) {
    if (call.capture && call.capture->thread != call.thread) return "fix_thread";
    if (contains_any(call.function, {"Alloc", "Malloc", "Free", "Register", "Create"})) return "fix_allocation";
    return contains_any(call.function, {"Synchronize", "Query", "Memcpy"}) ? "fix_wait" : "fix";
}

// Begun in stream 0 it is the legacy stream that is refused; the per-thread one has functions of its own, which accept
// it.
bool begins_in_legacy_stream(const FailedCall& call) {
    constexpr int unsupported = 900;
    constexpr std::uint64_t legacy_stream = 1;
    return contains(call.function, "StreamBeginCapture") && returned(call, unsupported) && !call.arguments.empty() &&
           call.arguments[0] <= legacy_stream;
}

}  // namespace

std::optional<Finding> analyze_capture(const Evidence& evidence, const FailedCall& seen) {
    if (!capture_status(seen)) return std::nullopt;
    if (begins_in_legacy_stream(seen)) {
        Draft draft("capture-violation", Confidence::certain, seen);
        return draft.fact("call", seen.function).summary("summary_legacy").fix("fix_legacy").finding();
    }
    const FailedCall& call = first_to_break(evidence, seen);
    const Status status = capture_status(call).value_or(call.status);
    Draft draft("capture-violation", Confidence::certain, call);
    Finding& finding = draft.finding();
    if (&call != &seen) finding.consequences.push_back({seen.function, seen.status, seen.site.user, seen.detail, ""});
    if (status.code == invalidated) {
        finding.origin.exact = false;
        finding.origin.only_surfaced = true;
        draft.summary("summary_unseen");
    } else {
        draft.fact("call", call.function).summary("summary_call");
    }
    if (call.capture) {
        draft.fact("capture_begun_at", place_of(call.capture->site)).fact("capture_thread", call.capture->thread);
        draft.fact("thread", call.thread)
            .evidence(call.capture->thread == call.thread ? "same_thread" : "other_thread");
        if (call.capture->has_rivals) draft.evidence("rivals");
    }
    const StatusHelp& help = *help_for(status);
    if (status.code > invalidated) draft.set("meaning", help.meaning).evidence("rule");
    if (status.code > invalidated && !help.step_is_cudiag_run) {
        finding.fixes.push_back(help.next_step);
    } else {
        draft.fix(fix_for(call));
    }
    return finding;
}

}  // namespace cudiag

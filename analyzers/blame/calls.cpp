#include "analyzers/blame/calls.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <tuple>

#include "analyzers/blame/last_words.hpp"
#include "names/statuses.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// A worker that is stopped because another one failed writes no ending, but its launcher names it.
bool was_stopped_by_launcher(const Evidence& evidence) {
    if (evidence.process.ending != record::Ending::unknown || !evidence.output) return false;
    return std::ranges::any_of(evidence.output->messages, [&](const Message& message) {
        return text_named(message.values, "stopped_pid") == std::to_string(evidence.process.pid);
    });
}

bool ended_badly(const Evidence& evidence) {
    const Process& process = evidence.process;
    if (process.command_succeeded || was_stopped_by_launcher(evidence)) return false;
    if (process.ending == record::Ending::exited) return process.ending_code != 0;
    const int signal = process.ending_code;
    return signal != SIGINT && signal != SIGTERM && signal != SIGHUP && signal != SIGPIPE;  // it was told to stop
}

// "Is there a GPU?" A program that hears no may go on without one.
bool asks_for_gpu(const FailedCall& call) {
    return std::ranges::any_of(call.site.python, [](const Frame& frame) {
        return frame.function.ends_with("is_available") || frame.function.ends_with("device_count");
    });
}

// An answer to a question, more than a failure.
bool is_probe(const FailedCall& call) {
    const Status& status = call.status;
    if (call.is_launch) return is_cuda_code(status, status::unloading);
    // Not every status with these words: "compat not supported on device" is a broken installation.
    if (contains_any(status.name,
                     {"Already", "ALREADY", "ErrorNotSupported", "ERROR_NOT_SUPPORTED", "STATUS_NOT_SUPPORTED"}))
        return true;
    return is_cuda_code(status, status::unloading) || asks_for_gpu(call) ||
           contains_any(call.function, {"PointerGetAttribute", "CtxGet", "GetProcAddress", "GetDriverEntryPoint",
                                        "GetHeuristic", "ModuleGetGlobal"});
}

// A program that has seen the error may try again from another place.
bool was_made_good(const FailedCall& call) {
    const Sequel& sequel = call.sequel;
    if (sequel.place_succeeded || (sequel.subject_succeeded && is_copy(call.function))) return true;
    if (sequel.check && (sequel.subject_succeeded || sequel.line_succeeded)) return true;
    // Frameworks try cuBLASLt first, and fall back on cuBLAS.
    return call.status.library == Library::cublaslt && !call.site.python.empty() && sequel.thread_went_on;
}

bool is_refused_work(const FailedCall& call) {
    // What broke a capture is the cause, and not the launches that it took down.
    if (call.is_launch) return !is_capture_error(call.status.code);
    return is_refused_for_argument(call.status.library, call.function, call.status.code);
}

// Such a refusal may be a probe too, but a program that asks is ready for the answer, and does not give up at once.
bool gave_up_at_work(const FailedCall& call, const Evidence& evidence, const LastWords& words) {
    return call.status.library == Library::cublas && is_cublas_work(call.function) && ended_badly(evidence) &&
           !call.sequel.work_followed && !call.sequel.thread_went_on && !words.are_exception() &&
           !words.end_on_other_subject(call);
}

bool ended_on(const FailedCall& call, const Evidence& evidence, const LastWords& words) {
    const Process& process = evidence.process;
    const Sequel& sequel = call.sequel;
    if ((sequel.was_returned_late && ended_badly(evidence)) || gave_up_at_work(call, evidence, words)) return true;
    // A wrapper script can swallow a process's status, and a parent can fail for a worker that exits with 0.
    if (!words.name(call) || (record::exited_with_0(process) && (process.command_succeeded || !evidence.output)))
        return false;
    // An exception's way out may do work, as a `finally` does. Other words may be an old complaint.
    if (words.are_exception()) return !sequel.thread_went_on || words.may_come_from(call);
    return !sequel.thread_went_on && !(sequel.was_cleared && words.end_on_other_subject(call));
}

Aftermath aftermath_of(const FailedCall& call, const Evidence& evidence, const LastWords& words) {
    const Sequel& sequel = call.sequel;
    const bool expects_failure = sequel.was_cleared || looks_for_gpus(call);
    const bool is_other_subject = words.are_exception()
                                      ? !words.bear_on(call)
                                      : expects_failure && !words.name(call) && words.end_on_other_subject(call);
    return {.ended_on_it = !evidence.fault && ended_on(call, evidence, words),
            .was_made_good = was_made_good(call),
            .is_probe = is_probe(call),
            .work_was_never_done = is_refused_work(call),
            .work_followed = sequel.work_followed,
            .ended_otherwise = evidence.fault || is_other_subject,
            .ended_badly = ended_badly(evidence),
            .may_have_been_handled = sequel.was_cleared};
}

// One failure often brings on others of another kind, so kinds keep their order. Within a kind, the program
// got past all but the last, unless they are launches that it never looked at.
void put_likeliest_first(std::vector<BlamedCall>& blamed) {
    std::map<std::pair<bool, std::string>, std::size_t> kinds;
    const auto kind_of = [](const FailedCall& call) { return std::pair(call.sequel.work_followed, call.status.name); };
    for (const BlamedCall& one : blamed) kinds.try_emplace(kind_of(*one.call), kinds.size());
    std::ranges::stable_sort(blamed, {}, [&](const BlamedCall& one) {
        const FailedCall& call = *one.call;
        if (one.verdict == Verdict::never_done)
            return std::tuple(one.verdict, false, false, std::size_t{0}, std::uint64_t{0});
        const bool was_overlooked = call.is_launch && !call.sequel.check && !call.sequel.was_cleared;
        return std::tuple(std::min(one.verdict, Verdict::last_before_end), is_probe(call), call.sequel.work_followed,
                          kinds.at(kind_of(call)), was_overlooked ? call.position : UINT64_MAX - call.position);
    });
}

bool is_failed_allocation(const FailedCall& call) {
    return returned(call, status::out_of_memory) && contains_any(call.function, {"Malloc", "MemAlloc", "HostAlloc"});
}

}  // namespace

bool never_ran(const FailedCall& call) { return is_refused_work(call) && !was_made_good(call) && !is_probe(call); }

std::vector<BlamedCall> blamed_calls(const Evidence& evidence) {
    const LastWords words(evidence);
    std::vector<BlamedCall> blamed;
    for (const FailedCall& call : evidence.failures) {
        if (evidence.fault && call.position > evidence.fault->position) continue;
        const Verdict verdict = verdict_on(aftermath_of(call, evidence, words));
        if (!is_innocent(verdict)) blamed.push_back({&call, verdict});
    }
    put_likeliest_first(blamed);
    return blamed;
}

const FailedCall* allocation_behind(const Evidence& evidence, const PointerArgument& pointer, std::uint64_t position) {
    // No process has memory this low, so such an address is an offset from null.
    constexpr std::uint64_t lowest_address = std::uint64_t{1} << 32;
    if (pointer.allocation || pointer.is_pageable || pointer.address >= lowest_address) return nullptr;
    const FailedCall* latest = nullptr;
    for (const FailedCall& call : evidence.failures) {
        const Sequel& sequel = call.sequel;
        // A framework raises an exception, and its kernels take null for an argument that is left out.
        const bool was_raised = sequel.was_cleared && !call.site.python.empty();
        const bool was_repeated = sequel.subject_succeeded && (sequel.place_succeeded || sequel.check);
        if (!is_failed_allocation(call) || call.position > position || was_raised || was_repeated) continue;
        if (latest == nullptr || call.position > latest->position) latest = &call;
    }
    return latest;
}

}  // namespace cudiag

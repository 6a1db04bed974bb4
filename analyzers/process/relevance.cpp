#include "analyzers/process/relevance.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <tuple>

#include "names/statuses.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool ended_badly(const Process& process) {
    if (process.command_succeeded) return false;
    if (process.ending == record::Ending::exited) return process.ending_code != 0;
    const int signal = process.ending_code;
    return signal != SIGINT && signal != SIGTERM && signal != SIGHUP && signal != SIGPIPE;  // it was told to stop
}

// Answers to questions, more than failures.
bool is_routine(const FailedCall& call) {
    const Status& status = call.status;
    if (contains_any(status.name, {"Already", "ALREADY"}) || is_cuda_code(status, status::unloading)) return true;
    if (status.library == Library::cudnn && contains(status.name, "NOT_SUPPORTED")) return true;
    return contains_any(call.function, {"PointerGetAttribute", "CtxGet", "GetProcAddress", "GetDriverEntryPoint",
                                        "GetHeuristic", "ModuleGetGlobal"});
}

// "Is there a GPU?" A program that hears no may go on without one.
bool is_probe(const FailedCall& call) {
    return std::ranges::any_of(call.site.python, [](const Frame& frame) {
        return frame.function.ends_with("is_available") || frame.function.ends_with("device_count");
    });
}

bool speaks_of_gpu(const std::string& text) {
    return contains_any(lowered(text), {"cuda", "cublas", "cudnn", "nccl", "gpu", "nvidia"});
}

bool is_named_in(const std::string& text, const FailedCall& call) {
    const Status& status = call.status;
    return contains(text, status.name) ||
           (!status.message.empty() && contains(text, status.message) && speaks_of_gpu(text));
}

// One failure often brings on others of another kind, so kinds keep their order. Within a kind, the program
// got past all but the last.
void put_likeliest_first(std::vector<const FailedCall*>& calls) {
    std::map<std::pair<bool, std::string>, std::size_t> kinds;
    const auto kind_of = [](const FailedCall* call) { return std::pair(call->work_followed, call->status.name); };
    for (const FailedCall* call : calls) kinds.try_emplace(kind_of(call), kinds.size());
    std::ranges::stable_sort(calls, {}, [&](const FailedCall* call) {
        return std::tuple(is_probe(*call), call->work_followed, kinds.at(kind_of(call)), UINT64_MAX - call->position);
    });
}

}  // namespace

bool never_ran(const FailedCall& call) {
    // What broke a capture is the cause, and not the launches that it took down.
    return call.is_launch && !is_capture_error(call.status.code) && !is_cuda_code(call.status, status::unloading);
}

std::vector<const FailedCall*> possible_causes_of_exit(const Evidence& evidence) {
    const Process& process = evidence.process;
    const Output output = evidence.output.value_or(Output{});
    // A wrapper script can swallow a process's status, and a parent can fail for a worker that exits with 0.
    const bool process_succeeded = process.ending == record::Ending::exited && process.ending_code == 0;
    if (process_succeeded && (process.command_succeeded || !evidence.output)) return {};

    std::vector<const FailedCall*> causes;
    for (const FailedCall& call : evidence.failures) {
        if (is_named_in(output.final_error, call)) causes.push_back(&call);
    }
    const bool about_gpu = speaks_of_gpu(output.final_error);
    if (causes.empty() && ended_badly(process) && (about_gpu || !output.final_error_is_exception)) {
        for (const FailedCall& call : evidence.failures) {
            if (!call.work_followed && !is_routine(call) && (about_gpu || !is_probe(call))) causes.push_back(&call);
        }
    }
    put_likeliest_first(causes);
    return causes;
}

}  // namespace cudiag

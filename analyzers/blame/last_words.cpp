#include "analyzers/blame/last_words.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "names/statuses.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool names_status(const std::string& text, const Status& status) {
    return contains(text, status.name) || (!status.message.empty() && contains(text, status.message));
}

// As words of their own: `cuda_device` is the name of a key.
bool speaks_of_gpu(const std::string& text) {
    static const Pattern word(R"((?i)\b(?:cuda|cublas|cudnn|nccl|gpus?|nvidia)\b|(?-i:\bcu(?:da|blas|dnn)?[A-Z]))");
    return word.is_in(text);
}

bool speaks_of_memory(const std::string& text) {
    static const Pattern word(R"((?i)memory|\boom\b|alloc|batch.size|too (?:large|big)|\bfit\b|vram)");
    return word.is_in(text);
}

// A host that runs out of memory has the same words.
bool names_call(const std::string& text, const FailedCall& call) {
    return names_status(text, call.status) &&
           contains_any(lowered(text), {"cuda", "cublas", "cudnn", "nccl", "gpu", "nvidia"});
}

}  // namespace

bool looks_for_gpus(const FailedCall& call) {
    return call.function == "cuInit" || contains_any(call.function, {"GetDeviceCount", "DeviceGetCount"});
}

LastWords::LastWords(const Evidence& evidence)
    : has_gpu_(evidence.machine.visible && !evidence.machine.visible->empty()) {
    if (const std::optional<Output>& output = evidence.output) {
        error_ = output->final_error;
        context_ = output->final_context;
        frames_ = output->final_frames;
        last_line_ = output->last_line;
        is_exception_ = output->final_error_is_exception;
    }
    // The process's own account beats a text that others write to as well.
    if (evidence.process.exceptions.empty()) return;
    error_.clear();
    context_.clear();
    is_exception_ = true;
    for (const std::string& one : evidence.process.exceptions)
        (one.starts_with(context_mark) ? context_ : error_) += one + "\n";
}

bool LastWords::name(const FailedCall& call) const {
    if (is_exception_ ? names_call(error_, call) : names_status(error_, call.status)) return true;
    // With no GPU to be had, programs put that in words of their own.
    if (!has_gpu_ && looks_for_gpus(call)) return speaks_of_gpu(is_exception_ ? error_ : last_line_);
    return names_call(context_, call) && (speaks_of_gpu(error_) || speaks_of_memory(error_));
}

bool LastWords::may_come_from(const FailedCall& call) const {
    const std::optional<Frame>& user = call.site.user;
    if (!contains(frames_, "\", line ") || !user || !user->binary.empty()) return true;
    return contains(frames_, fmt::format("{}\", line {},", file_name(user->file), user->line));
}

bool LastWords::bear_on(const FailedCall& call) const {
    if (names_call(context_, call)) return true;
    return returned(call, status::out_of_memory) ? speaks_of_memory(error_) : speaks_of_gpu(error_);
}

bool LastWords::end_on_other_subject(const FailedCall& call) const {
    constexpr std::ptrdiff_t fewest_words = 3;
    static const Pattern status(R"((?i)(?:code|status|error)\W{1,3}\d)");
    return std::ranges::count(last_line_, ' ') + 1 >= fewest_words && !names_status(last_line_, call.status) &&
           !speaks_of_gpu(last_line_) && !speaks_of_memory(last_line_) && !status.is_in(last_line_);
}

}  // namespace cudiag

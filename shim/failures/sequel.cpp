#include "failures/sequel.hpp"

#include <algorithm>
#include <mutex>

#include "base/text.hpp"
#include "driver/error_text.hpp"
#include "process/ending.hpp"
#include "record/writer.hpp"
#include "stacks/site.hpp"

namespace cudiag::shim {
namespace {

using record::Failure;

// Each costs a stack, so a place gets this many to succeed in, unless its work would be reported as never done.
constexpr std::uint32_t most_successes = 64;

std::array<std::uint32_t, std::tuple_size_v<decltype(record::Record::failures)>> successes_seen;

thread_local Word last_error;  // `first` of the failure whose status the runtime holds for this thread

std::uint32_t& successes_after(const Failure& entry) {
    return successes_seen[static_cast<std::size_t>(&entry - the_record().failures.data())];
}

std::string_view function_of(const Failure& entry) { return failure_arena().text_at(entry.function); }

Failure* holder_of_last_error() {
    auto& entries = the_record().failures;
    auto* entry = std::ranges::find(entries, last_error, &Failure::first);
    return last_error != 0 && entry != entries.end() ? entry : nullptr;
}

void note_that_thread_went_on() {
    const std::lock_guard guard(failures_lock);
    for (Failure& entry : the_record().failures) {
        if (entry.last == 0 || entry.thread != thread_id()) continue;
        entry.sequel.thread_went_on = 1;
        entry.sequel.was_returned_late = 0;
    }
    if (!has_finding_however_it_ends()) stop_watching_for_fatal_signals();
}

void note_check(const Failure& check) {
    Failure* checked = holder_of_last_error();
    if (checked == nullptr || checked->status != check.status) return;
    record::Sequel& sequel = checked->sequel;
    if (sequel.check.native == 0) sequel.check = check.site;
    if (sequel.thread_went_on != 0) {
        sequel.was_returned_late = 1;
    } else if (function_of(check) == "cudaGetLastError") {
        sequel.was_cleared = 1;
    }
}

// The kernel, the ends of a copy, or where an allocation's address goes.
bool has_same_subject(const Failure& entry, std::span<const Word> arguments) {
    if (!uses_cuda_codes(entry.library) || entry.argument_count < 2 || arguments.size() < 2) return false;
    const bool has_same_second = entry.arguments[1] == arguments[1];
    if (entry.is_launch != 0 && contains(function_of(entry), "KernelEx")) return has_same_second;
    return entry.arguments[0] == arguments[0] && (has_same_second || !is_copy(function_of(entry)));
}

}  // namespace

void begin_sequel(const Failure& entry) {
    after_next_work = note_that_thread_went_on;
    successes_after(entry) = 0;
    if (is_check(function_of(entry))) {
        note_check(entry);
    } else if (entry.library == Library::runtime) {
        last_error = entry.first;
    }
}

bool awaits_success(const Failure& entry) {
    if (entry.last == 0 || entry.nested != 0 || entry.context_status != 0) return false;
    if (entry.sequel.place_succeeded != 0 || is_cudnn_not_supported(entry.library, entry.status)) return false;
    if (is_check(function_of(entry))) return successes_after(entry) == 0;
    return successes_after(entry) < most_successes || is_refused_work(entry);
}

bool note_success(const char* function, std::span<const Word> arguments) {
    if (existing_record() == nullptr || has_fault()) return false;
    const Ref name = failure_arena().text(function);
    const auto is_waiting = [&](const Failure& entry) { return entry.function == name && awaits_success(entry); };
    std::unique_lock guard(failures_lock);
    // A check that passes shows that the program did not stop at the one before.
    if (Failure* checked = is_check(function) ? holder_of_last_error() : nullptr) checked->sequel.was_returned_late = 0;
    if (std::ranges::none_of(the_record().failures, is_waiting)) return false;
    guard.unlock();  // unwinding may wait for the loader's lock
    const record::Site site = current_site(history_arena());
    guard.lock();
    bool is_awaited = false;
    for (Failure& entry : the_record().failures) {
        if (!is_waiting(entry)) continue;
        record::Sequel& sequel = entry.sequel;
        if (++successes_after(entry) == 1) sequel.next_success = site;
        if (has_same_subject(entry, arguments)) sequel.subject_succeeded = 1;
        if (site.native == entry.site.native && site.python == entry.site.python) sequel.place_succeeded = 1;
        is_awaited = is_awaited || awaits_success(entry);
    }
    return is_awaited;
}

void reset_sequel_after_fork() {
    last_error = 0;
    after_next_work = nullptr;
}

}  // namespace cudiag::shim

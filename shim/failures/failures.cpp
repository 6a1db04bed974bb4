#include "failures/failures.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/format.hpp"
#include "calls/nccl.hpp"
#include "companion/visits.hpp"
#include "cpython/interpreter.hpp"
#include "devices/contexts.hpp"
#include "devices/devices.hpp"
#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "failures/limits.hpp"
#include "failures/sequel.hpp"
#include "frameworks/autograd.hpp"
#include "graphs/captures.hpp"
#include "loader/targets.hpp"
#include "memory/allocations.hpp"
#include "memory/host_memory.hpp"
#include "process/ending.hpp"
#include "process/living_on.hpp"
#include "process/opening.hpp"
#include "process/reporter.hpp"
#include "process/variables.hpp"
#include "stacks/site.hpp"
#include "streams/markers.hpp"
#include "streams/waiting.hpp"

namespace cudiag::shim {
namespace {

using record::Failure;

struct LatestOnThread {
    Word count;
    Word first;        // names its entry
    Word outer_place;  // of the watched call that it happened beneath, or 0
};
thread_local LatestOnThread latest;

bool is_still_in_progress(const FailedCall& call) {
    return (uses_cuda_codes(call.library) && call.status == status::not_ready) ||
           (call.library == Library::nccl && call.status == nccl_in_progress);
}

// cuBLAS, cuDNN and NCCL turn a dead context into codes of their own, such as "allocation failed".
void examine_context(const FailedCall& call, Failure& failure) {
    failure.context = current_context();
    failure.device = failure.context != 0 ? current_device() : std::int8_t{-1};
    const bool hides_code = !uses_cuda_codes(call.library) && !is_cudnn_not_supported(call.library, call.status);
    int status = uses_cuda_codes(call.library) ? call.status : 0;
    if (hides_code && failure.context != 0) status = poll_stream(Call::legacy_stream);
    if (is_sticky(status)) {
        failure.context_status = status;
    } else if (failure.context != 0 && (hides_code || status == status::out_of_memory)) {
        driver_api()->memory_info(&failure.free_bytes, &failure.total_bytes);
        sum_holdings(failure.device, failure.holdings);
    }
}

Failure describe(const FailedCall& call, const NativeStack& stack) {
    const Arena arena = failure_arena();
    Failure failure{};
    failure.detail =
        call.message != nullptr ? arena.text(call.message) : take_error_text(call.library, call.status, call.target);
    failure.library = call.library;
    failure.function = arena.text(call.function);
    failure.status = call.status;
    failure.thread = thread_id();
    failure.argument_count = static_cast<std::uint8_t>(std::min(call.arguments.size(), failure.arguments.size()));
    std::copy_n(call.arguments.begin(), failure.argument_count, failure.arguments.begin());
    failure.kernel = call.facts.kernel;
    failure.image = call.facts.image;
    failure.shape = call.facts.shape;
    failure.is_launch = static_cast<std::uint8_t>(call.facts.is_launch);
    failure.nested = static_cast<std::uint8_t>(stack.outer_place() != 0);
    if (!call.is_shims_own) failure.site = {stack.intern(arena), python_stack(arena)};
    if (!call.is_shims_own && call.message == nullptr) failure.model = place_in_model(failure.site, arena);
    failure.visible_devices = intern_visible_devices(std::getenv("CUDA_VISIBLE_DEVICES"));
    failure.memory_events = load(the_record().memory.events);
    if (uses_cuda_codes(call.library) && is_capture_error(call.status))
        failure.capture = concerned_capture(call.function);
    failure.device = -1;
    if (call.message == nullptr) examine_context(call, failure);
    describe_limits(call.facts, failure);
    const bool may_be_routine =
        failure.context_status == 0 && (failure.nested != 0 || is_cudnn_not_supported(call.library, call.status));
    if (failure.site.python == 0 && !may_be_routine) failure.other_threads = other_python_stacks(arena);
    return failure;
}

void describe_software(bool may_call_driver) {
    record_modules();
    if (may_call_driver) {
        record_driver_identity();
        record_devices();
    }
    record_variables();
    record::Header& header = the_record().header;
    if (load(header.python_version) != 0 && running_interpreter() == nullptr) store(header.has_unknown_python, 1);
    if (const char* layer = may_call_driver ? layer_beneath() : nullptr)
        store(header.layer_beneath, failure_arena().text(layer));
    locate_reporter();
}

// Python answers "there is no GPU" with a value or an exception, and healthy programs ask all the time.
bool may_end_by_signal(const Failure& failure) {
    if (has_finding_however_it_ends()) return true;
    if (is_cudnn_not_supported(failure.library, failure.status)) return false;
    return failure.site.python == 0 || load(the_record().header.device_count) > 0;
}

// The entry of the same failure at the same place, else the one that matters least.
Failure& entry_for(const Failure& failure) {
    auto& entries = the_record().failures;
    auto* same = std::ranges::find_if(entries, [&](const Failure& entry) {
        return entry.last != 0 && entry.function == failure.function && entry.status == failure.status &&
               entry.kernel == failure.kernel && entry.site.native == failure.site.native &&
               entry.site.python == failure.site.python;
    });
    if (same != entries.end()) return *same;
    const Word fault = the_record().fault.first;
    Failure& evicted = *std::ranges::min_element(entries, {}, [&](const Failure& entry) {
        constexpr Word first_consequences = 16;
        const bool follows_fault = fault != 0 && entry.first - fault < first_consequences;
        return std::pair(entry.last != 0 && (follows_fault || is_refused_work(entry)), entry.last);
    });
    evicted.first = evicted.count = 0;
    return evicted;
}

// `last` is written last, so a process that is killed in between leaves no half-written entry.
void publish(Failure& entry, Failure failure, Word position) {
    store(entry.last, 0);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    failure.last = 0;
    entry = failure;
    store(entry.last, position);
}

// True if a success of the same function would tell more.
bool store_failure(Failure failure) {
    record::Record& record = the_record();
    const std::lock_guard guard(failures_lock);
    const Word position = increment(record.header.failure_count);
    Failure& entry = entry_for(failure);
    failure.first = entry.first != 0 ? entry.first : position;
    failure.count = entry.count + 1;
    if (failure.context_status != 0 && !has_fault()) {
        record.header.launches_before_fault = load(record.header.launch_count);
        record_state_of_streams(failure.context);
        if (failure.context_status == status::illegal_address) record_host_memory(failure.device);
        record.header.fault_ms = monotonic_milliseconds();
        publish(record.fault, failure, position);
        store(record.header.has_fault, 1);
        watch_for_termination();
    }
    publish(entry, failure, position);
    // NCCL tries all its kernels at its start, and passes over those that have no code for this GPU.
    if (is_refused_work(entry) && !is_inside_nccl()) store(record.header.has_refused_launch, 1);
    latest.first = failure.first;
    ++latest.count;
    begin_sequel(entry);
    return awaits_success(entry);
}

}  // namespace

bool record_failure(const FailedCall& call, Word known_inner) {
    if (is_still_in_progress(call) || open_record() == nullptr) return false;
    const NativeStack stack;
    // A CUDA library looking for its optional parts.
    if (call.message != nullptr && stack.outer_place() != 0) return false;
    Failure failure = describe(call, stack);
    failure.inner = latest.outer_place != 0 && latest.outer_place == stack.place() ? latest.first : known_inner;
    latest.outer_place = stack.outer_place();
    describe_software(call.message == nullptr);
    if (failure.context_status != 0 && !has_fault()) expect_companion();
    const bool is_success_awaited = store_failure(failure);
    call_companion_to_failure();
    if (may_end_by_signal(failure)) watch_for_fatal_signals();
    if (has_fault()) report_fault_if_process_lives_on();
    if (failure.library == Library::nccl) measure_shared_memory();
    if (failure.nested == 0) store_early_if_unsupervised();
    discard_driver_log();
    return is_success_awaited;
}

bool record_failure(const Call& call) {
    decltype(Failure::arguments) arguments{};
    const std::size_t count = std::min(call.argument_words(), arguments.size());
    for (std::size_t index = 0; index < count; ++index) arguments[index] = call.argument(index);
    return record_failure({call.library(), call.function().name(), call.status(), call.target(),
                           std::span(arguments).first(count), call.facts()});
}

Word failures_on_this_thread() { return latest.count; }

bool record_enclosing_call(const FailedCall& call, Word failures_at_entry) {
    const Word inner = latest.count != failures_at_entry ? latest.first : 0;
    if (inner != 0) {
        const std::lock_guard guard(failures_lock);
        for (Failure& entry : the_record().failures) {
            if (entry.first == inner) entry.nested = 1;
        }
    }
    return call.status != 0 && record_failure(call, inner);
}

void look_past_layer_ahead() {
    const char* layer = layer_ahead();
    const DriverApi* driver = layer != nullptr ? driver_api() : nullptr;
    int count = 0;
    if (driver == nullptr || driver->device_count(&count) == status::not_initialised) return;
    record::Record* record = open_record();
    if (record == nullptr || has_fault()) return;
    const int status = current_context() != 0 ? poll_stream(Call::legacy_stream) : 0;
    if (is_sticky(status)) {
        record_failure(
            {.library = Library::driver, .function = "cudiag's query at exit", .status = status, .is_shims_own = true});
    } else if (load(record->header.failure_count) == 0) {
        say(FMT_COMPILE("{} is preloaded ahead of cudiag, and may have hidden a CUDA failure from it; "
                        "put libcudiag.so first in LD_PRELOAD, as `cudiag run` does"),
            layer);
    }
}

void reset_failures_after_fork() {
    latest = {};
    reset_sequel_after_fork();
}

}  // namespace cudiag::shim

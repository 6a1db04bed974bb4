// Writes one launch into the history, and has the mode do its work around the call. Inline, since every launch runs it.
#pragma once

#include <mutex>
#include <optional>

#include "arguments/parameters.hpp"
#include "arguments/pointers.hpp"
#include "base/settings.hpp"
#include "calls/nccl.hpp"
#include "cpython/stack.hpp"
#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "driver/parameters.hpp"
#include "frameworks/autograd.hpp"
#include "frameworks/names.hpp"
#include "frameworks/pytorch_kernels.hpp"
#include "graphs/captures.hpp"
#include "graphs/nodes.hpp"
#include "launches/localizer.hpp"
#include "launches/request.hpp"
#include "record/launch_numbers.hpp"
#include "record/writer.hpp"
#include "stacks/known_stacks.hpp"
#include "streams/capture_gate.hpp"
#include "streams/streams.hpp"
#include "streams/waiting.hpp"

namespace cudiag::shim {

inline bool is_pinned(Word address) {
    unsigned type = 0;
    const DriverApi* driver = address != 0 ? driver_api() : nullptr;
    if (driver != nullptr && driver->pointer_attribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) != 0)
        discard_driver_log();
    return type == CU_MEMORYTYPE_HOST;
}

// One warp that is handed pinned memory is how benchmarks hold a stream until the host has filled it.
[[gnu::noinline]] inline bool looks_like_a_gate(const LaunchRequest& request, std::uint16_t pointers) {
    constexpr std::array<std::uint32_t, 3> one{1, 1, 1};
    constexpr std::uint32_t warp = 32;
    const auto& [grid, block, shared_bytes] = request.shape;
    if (grid != one || block[0] * block[1] * block[2] > warp || request.arguments == nullptr) return false;
    for (unsigned left = pointers; left != 0; left &= left - 1) {
        if (is_pinned(read_as<Word>(request.arguments[std::countr_zero(left)]))) return true;
    }
    return false;
}

// One launch, from before its call to after it.
class TrackedLaunch : Pinned {
public:
    TrackedLaunch(Call& call, const LaunchRequest& request, Ref name) : call_(call), request_(request), name_(name) {
        capture_ = capture_of(request.stream);
        if (capture_ != 0) return;
        record::Record& record = the_record();
        const Arena arena = history_arena();
        const record::Site site{launch_stack(name, arena), python_stack(arena)};
        const record::InModel model = place_launch_in_model(site, arena);
        number_ = numbers.take(record.header.launch_count);
        numbers.fetch_next(record.launches);
        numbers.fetch_ahead(record.launches);
        numbers.fetch_ahead(record.arguments);
        entry_ = &record.launches[number_ % record.launches.size()];
        store(entry_->number, 0);
        store(entry_->ticket, 0);
        store(entry_->behind_marker, 0);
        store(entry_->has_marker, 0);
        store(entry_->scan, 0);
        store(entry_->state, LaunchState::issuing);
        entry_->stream_handle = request.stream;
        entry_->index_limit = -1;
        entry_->kernel = name;
        entry_->graph = request.kind == record::Work::graph && request.work != nullptr ? recorded(*request.work) : 0;
        entry_->work = request.kind;
        entry_->site = site;
        entry_->model = model;
        entry_->thread = thread_id();
        entry_->shape = request.shape;
        if (site.native == 0 || ((site.python == 0 || name == 0) && arena.is_full())) lapses_ = record::lapse::no_room;
        store(entry_->lapses, lapses_);
        join_stream();
        store(entry_->number, number_);
    }

    void before_call() {
        if (stream_ == nullptr) return;
        if (request_.blocking != Blocking::no && is_sticky(poll_stream(request_.stream))) is_too_late_ = true;
        const bool is_kernel = request_.kind == record::Work::kernel;
        const std::uint32_t plan = is_kernel && request_.work != nullptr ? load(request_.work->scan_plan) : 0;
        if (plan != 0) {
            before_checking_kernel(plan);
            return;
        }
        const std::uint16_t kept = is_kernel ? pointers() : request_.ends;
        const bool has_parameters = is_kernel && has_parameters_to_keep();
        // Their pointers are held against the allocations as they are now, which keep_arguments() notes.
        if (kept != 0 || has_parameters || request_.kind == record::Work::graph ||
            (is_kernel && library_call != nullptr))
            keep_arguments(*entry_, number_, kept, request_.arguments, {});
        if (has_parameters)
            keep_parameters(*entry_, number_, parameter_sizes(*request_.work, driver_handle()), request_.arguments);
        make_way(nullptr);
    }

    void after_call() {
        if (capture_ != 0) {
            if (call_.status() == 0) note_captured_work();
            return;
        }
        if (call_.status() == 0 && fault_ == 0) {
            note_enqueued();
        } else if (!may_have_run() && is_in_history()) {
            store(entry_->state, LaunchState::refused);
        }
        if (call_.status() == 0 && fault_ != 0) return_fault();
        if (call_.status() == 0) note_work_succeeded();
    }

    void withdraw() {
        if (entry_ != nullptr && is_in_history()) store(entry_->state, LaunchState::replaced);
    }

    record::Stream* stream() const { return stream_; }

    static void reset_after_fork() { numbers = {}; }

private:
    using LaunchState = record::LaunchState;

    static inline constinit thread_local LaunchNumbers<> numbers{};
    static inline constinit HashIndex<2048> check_counts{};

    // A call can take so long that the ring comes round, and its slot is another launch's.
    bool is_in_history() const { return load(entry_->number) == number_; }

    std::uint16_t pointers() const { return request_.work != nullptr ? load(request_.work->pointer_plan) : 0; }

    Word driver_handle() const { return call_.library() == Library::driver ? request_.kernel : 0; }

    // PyTorch and the libraries check their own kernels' pointers, and their users cannot change the numbers.
    bool has_parameters_to_keep() const {
        const char* name = request_.work != nullptr && library_call == nullptr ? load(request_.work->name) : nullptr;
        return name != nullptr && !is_pytorchs_kernel(name) && !is_inside_nccl();
    }

    [[gnu::noinline]] void note_captured_work() const {
        const record::Site site = add_to_capture(capture_, name_, waits_for());
        if (request_.kind == record::Work::kernel && request_.work != nullptr && driver_handle() != 0)
            remember_place({*request_.work, driver_handle(), request_.shape, request_.arguments}, site);
    }

    WaitsFor waits_for() const {
        if (is_inside_nccl()) return WaitsFor::peers;
        const WaitsFor known = request_.work != nullptr ? load(request_.work->waits_for) : WaitsFor::nothing;
        if (known != WaitsFor::nothing || settings().mode != Mode::sync) return known;
        return looks_like_a_gate(request_, pointers()) ? WaitsFor::perhaps_host : WaitsFor::nothing;
    }

    // A layer that is preloaded ahead of the shim keeps launches from it, unless it has been seen to pass them on.
    bool may_follow_unseen_work() const {
        return call_.library() != Library::driver && the_record().header.layer_ahead != 0;
    }

    bool may_have_run() const {
        if (!is_sticky(call_.status()) || is_too_late_ || fault_ != 0) return false;
        if (request_.kind == record::Work::copy) return request_.blocking != Blocking::no;
        return number_in_variable("CUDA_LAUNCH_BLOCKING") != 0;  // then a launch waits for its kernel
    }

    void join_stream() {
        const Word context = current_context();
        stream_ = context != 0 ? &open_stream(context, request_.stream) : nullptr;
        const std::uint16_t slot = stream_ != nullptr ? slot_of(*stream_) : record::overflow_stream;
        const bool is_named = slot != record::overflow_stream;
        entry_->context = is_named ? load(stream_->context) : context;
        entry_->device = is_named ? load(stream_->device) : std::int8_t{-1};
        store(entry_->stream, slot);
        if (stream_ != nullptr)
            localizer_.emplace(*stream_,
                               Work{request_.stream, context, request_.kind, waits_for(), may_follow_unseen_work()});
    }

    [[gnu::noinline]] void before_checking_kernel(std::uint32_t plan) {
        if (needs_source(plan)) {
            // Each graph numbers its kernels anew, so one that is known only by name could be another's.
            const bool is_own = load(request_.work->handle) == request_.kernel;
            plan = is_own ? plan_from_source(load(request_.work->name), entry_->site.python) : 0;
            store(request_.work->scan_plan, plan);
        }
        CheckedTensors checked = find_checked_tensors(plan, request_.arguments, request_.shape);
        if (checked.count == 1) entry_->index_limit = checked.tensors[0].limit;
        keep_arguments(*entry_, number_, pointers(), request_.arguments, checked.message);
        // Not by kernel, since a batch of another size may get another.
        const Ref place = entry_->site.python != 0 ? entry_->site.python : entry_->site.native;
        const Word key = mix(mix(1, place), static_cast<Word>(checked.tensors[0].limit));
        const Word earlier = place != 0 ? check_counts.find(key) : 0;
        for (Values& values : checked.tensors) values.earlier_checks = earlier;
        make_way(checked.count != 0 ? &checked : nullptr);
        if (load(entry_->scan) == 0) check_counts.insert(key, earlier + 1);
    }

    void make_way(const CheckedTensors* checked) {
        // Until it is let go it cannot have begun, which matters if another thread meets a fault meanwhile.
        store(entry_->behind_marker, ~Word{0});
        fault_ = localizer_->make_way(checked, *entry_, number_);
        if (!is_in_history()) return;
        store(entry_->lapses, lapses_ | localizer_->lapses());
        store(entry_->behind_marker, load(stream_->marked));
    }

    void note_enqueued() {
        record::Launch displaced;  // NOLINT(cppcoreguidelines-pro-type-member-init): only written
        displaced.work = request_.kind;
        if (stream_ == nullptr && is_in_history()) join_stream();  // the runtime makes its context in its first call
        if (stream_ == nullptr) {
            stream_ = &the_record().streams[record::overflow_stream];
            const std::lock_guard guard(state_of(*stream_).ticket_lock);
            give_ticket(*stream_, is_in_history() ? *entry_ : displaced);
        } else {
            localizer_->note_enqueued(is_in_history() ? *entry_ : displaced);
        }
        if (is_in_history()) store(entry_->state, LaunchState::queued);
        if (localizer_) follow_up();
    }

    void follow_up() {
        fault_ = localizer_->follow_up(request_.blocking == Blocking::until_done);
        const bool is_counted_only = localizer_->has_finished() && slot_of(*stream_) == record::overflow_stream;
        if (is_counted_only) increment(stream_->completed);
        if (!is_in_history()) return;
        if (is_counted_only) store(entry_->state, LaunchState::finished);
        store(entry_->has_marker, static_cast<std::uint8_t>(localizer_->has_marker()));
        if (localizer_->lapses() != 0) std::atomic_ref(entry_->lapses).fetch_or(localizer_->lapses());
    }

    void return_fault() {
        constexpr Word cublas_execution_failed = 13;
        if (uses_cuda_codes(call_.library())) {
            call_.set_result(static_cast<Word>(fault_));
        } else if (call_.library() != Library::cudnn) {
            call_.set_result(cublas_execution_failed);
        }  // cuDNN's numbers differ between versions, so there the next call finds the fault
    }

    Call& call_;
    const LaunchRequest& request_;
    Ref name_;
    record::Launch* entry_ = nullptr;
    record::Stream* stream_ = nullptr;
    std::optional<Localizer> localizer_;  // once there is a stream
    Word number_ = 0;
    Word capture_ = 0;
    int fault_ = 0;  // that the shim's own waits found
    record::Lapses lapses_ = 0;
    bool is_too_late_ = false;  // the context was dead before the call
};

}  // namespace cudiag::shim

#include "graphs/captures.hpp"

#include <algorithm>
#include <mutex>

#include "gpu/driver_api.hpp"
#include "gpu/handles.hpp"
#include "graphs/contents.hpp"
#include "record/writer.hpp"
#include "stacks/site.hpp"

namespace cudiag::shim {
namespace {

constexpr Word unknown_capture = ~Word{0};

struct Capture {
    Word id;      // 0 for a free slot
    Word origin;  // the stream that began it
    record::Site site;
    std::uint32_t thread;
    std::size_t count;
    std::uint32_t left_out;
    WaitsFor waits_for;
    bool is_to_old_graph;
    std::array<record::CapturedKernel, most_graph_kernels> kernels;
};

std::array<Capture, 64> captures;
SpinLock lock;

std::atomic<int> in_progress;

// The end of a broken capture fails, and by then its slot is free.
thread_local record::CaptureInProgress last_ended;

// One counter would make launching threads fight over a cache line.
struct alignas(64) Visitors {
    std::atomic<int> count;
};
std::array<Visitors, 32> visitors;

Word origin_of(Word stream) { return stream == Call::per_thread_stream ? Word{thread_id()} << 48 | stream : stream; }

Capture* find_capture(Word Capture::*member, Word value) {
    auto* found = std::ranges::find_if(captures, [&](const Capture& capture) { return capture.*member == value; });
    return found != captures.end() ? found : nullptr;
}

void release(Capture& capture) {
    capture.id = capture.origin = 0;
    --in_progress;
}

// A visitor can be held up by a full queue, and the program must not hang on the shim.
void wait_for_visitors() {
    constexpr std::int64_t patience_microseconds = 5'000'000;
    const std::int64_t start = monotonic_microseconds();
    for (const Visitors& lane : visitors) {
        while (lane.count != 0 && monotonic_microseconds() - start < patience_microseconds) sched_yield();
    }
}

}  // namespace

CaptureGate::CaptureGate() : visitors_(visitors[thread_id() % visitors.size()].count) {
    ++visitors_;
    is_open_ = in_progress == 0;
}

CaptureGate::~CaptureGate() { --visitors_; }

Word capture_of(Word stream) {
    const DriverApi* driver = in_progress != 0 ? driver_api() : nullptr;
    if (driver == nullptr) return 0;
    int state = CU_STREAM_CAPTURE_STATUS_NONE;
    Word id = 0;
    const int status = driver->capture_info != nullptr
                           ? driver->capture_info(stream, &state, &id, nullptr, nullptr, nullptr)
                           : driver->is_capturing(stream, &state);
    if (status != 0 || state == CU_STREAM_CAPTURE_STATUS_NONE) return 0;
    return id != 0 ? id : unknown_capture;
}

void add_to_capture(Word id, Ref kernel, WaitsFor waits_for) {
    const record::CapturedKernel added{kernel, current_site(history_arena())};
    const std::lock_guard guard(lock);
    Capture* capture = find_capture(&Capture::id, id);
    if (capture == nullptr) return;
    capture->waits_for = std::max(capture->waits_for, waits_for);
    if (!add_distinct(capture->kernels, capture->count, added)) ++capture->left_out;
}

void on_begin_capture(Call& call) {
    ++in_progress;
    wait_for_visitors();
    const Word stream = call.stream(call.argument(0));
    if (!call.forward()) {
        --in_progress;
        return;
    }
    const Word id = capture_of(stream);
    const record::Site site = current_site(history_arena());
    const std::lock_guard guard(lock);
    if (find_capture(&Capture::origin, origin_of(stream)) != nullptr) {
        --in_progress;  // the driver's hook, beneath this one, has counted it
    } else if (Capture* capture = find_capture(&Capture::id, 0)) {
        capture->id = id != 0 ? id : unknown_capture;
        capture->origin = origin_of(stream);
        capture->site = site;
        capture->thread = thread_id();
        capture->count = capture->left_out = 0;
        capture->waits_for = WaitsFor::nothing;
        capture->is_to_old_graph = call.function().family().ends_with("ToGraph");
    }  // With no slot left its end is not noticed, and the gate stays closed: the safe side.
}

void on_end_capture(Call& call) {
    const Word stream = call.stream(call.argument(0));
    last_ended = {};
    const bool made_graph = call.forward() && call.argument<Word*>(1) != nullptr;
    if (!made_graph && capture_of(stream) != 0) return;
    const std::lock_guard guard(lock);
    Capture* capture = find_capture(&Capture::origin, origin_of(stream));
    if (capture == nullptr) return;
    last_ended = {capture->id, capture->site, capture->thread, 0};
    if (made_graph) {
        const Word graph = *call.argument<Word*>(1);
        if (!capture->is_to_old_graph) define_handle(graph);
        note_captured(graph, capture->site, std::span(capture->kernels).first(capture->count), capture->left_out,
                      capture->waits_for);
    }
    release(*capture);
}

record::CaptureInProgress concerned_capture(std::string_view function) {
    if (last_ended.id != 0 && function.find("EndCapture") != std::string_view::npos) return last_ended;
    const std::lock_guard guard(lock);
    record::CaptureInProgress own{};
    record::CaptureInProgress other{};
    for (const Capture& capture : captures) {
        record::CaptureInProgress& kind = capture.thread == thread_id() ? own : other;
        if (capture.id != 0) kind = {capture.id, capture.site, capture.thread, kind.id != 0 ? kind.rivals + 1 : 0};
    }
    return own.id != 0 ? own : other;
}

void abandon_capture(Word stream) {
    const std::lock_guard guard(lock);
    if (Capture* capture = stream != 0 ? find_capture(&Capture::origin, stream) : nullptr) release(*capture);
}

void reset_captures_after_fork() {
    lock.unlock();
    for (Visitors& lane : visitors) {
        if (lane.count != 0) lane.count = 0;
    }
}

}  // namespace cudiag::shim

#include "graphs/captures.hpp"

#include <algorithm>
#include <mutex>

#include "base/text.hpp"
#include "graphs/contents.hpp"
#include "record/writer.hpp"
#include "stacks/site.hpp"
#include "streams/capture_gate.hpp"
#include "streams/streams.hpp"

namespace cudiag::shim {
namespace {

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

// The end of a broken capture fails, and by then its slot is free.
thread_local record::CaptureInProgress last_ended;

Word origin_of(Word stream) { return stream == Call::per_thread_stream ? Word{thread_id()} << 48 | stream : stream; }

Capture* find_capture(Word Capture::*member, Word value) {
    auto* found = std::ranges::find_if(captures, [&](const Capture& capture) { return capture.*member == value; });
    return found != captures.end() ? found : nullptr;
}

void release(Capture& capture) {
    capture.id = capture.origin = 0;
    reopen_capture_gate();
}

}  // namespace

record::Site add_to_capture(Word id, Ref kernel, WaitsFor waits_for) {
    const record::CapturedKernel added{kernel, current_site(history_arena())};
    const std::lock_guard guard(lock);
    Capture* capture = find_capture(&Capture::id, id);
    if (capture == nullptr) return added.site;
    capture->waits_for = std::max(capture->waits_for, waits_for);
    if (!add_distinct(capture->kernels, capture->count, added)) ++capture->left_out;
    return added.site;
}

void on_begin_capture(Call& call) {
    close_capture_gate();
    const Word stream = call.stream(call.argument(0));
    if (!call.forward()) {
        reopen_capture_gate();
        return;
    }
    const Word id = capture_of(stream);
    const record::Site site = current_site(history_arena());
    const std::lock_guard guard(lock);
    if (find_capture(&Capture::origin, origin_of(stream)) != nullptr) {
        reopen_capture_gate();  // the driver's hook, beneath this one, has counted it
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
    if (last_ended.id != 0 && contains(function, "EndCapture")) return last_ended;
    const std::lock_guard guard(lock);
    record::CaptureInProgress own{};
    record::CaptureInProgress other{};
    for (const Capture& capture : captures) {
        record::CaptureInProgress& kind = capture.thread == thread_id() ? own : other;
        if (capture.id != 0) kind = {capture.id, capture.site, capture.thread, kind.id != 0 ? kind.rivals + 1 : 0};
    }
    return own.id != 0 ? own : other;
}

void on_stream_destroy(Call& call) {
    const Word stream = call.argument(0);
    // Before the call: afterwards another thread may already have a new stream at this address.
    forget_stream(stream);
    if (!call.forward()) return;
    const std::lock_guard guard(lock);
    if (Capture* capture = stream != 0 ? find_capture(&Capture::origin, stream) : nullptr) release(*capture);
}

}  // namespace cudiag::shim

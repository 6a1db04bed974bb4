#include "streams/markers.hpp"
#include <algorithm>
#include <mutex>
#include "base/settings.hpp"
#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "streams/capture_gate.hpp"
#include "streams/order.hpp"

namespace cudiag::shim {
namespace {

// `async` cannot afford to ask.
bool is_captured_unseen(record::Stream& stream) {
    int capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (settings().mode != Mode::sync) return false;
    return is_capture_error(driver_api()->is_capturing(load(stream.handle), &capture)) ||
           capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

[[gnu::cold, gnu::noinline]] record::Lapses note_markers_refused(int status) {
    discard_driver_log();
    if (is_sticky(status)) return 0;  // nothing more will run anyway
    store(the_record().header.markers_failed, 1);
    return record::lapse::markers_refused;
}

// It is queued if the stream is then `marked` with the ticket.
record::Lapses write_marker(record::Stream& stream, Word ticket) {
    const CaptureGate gate;
    if (!gate.is_open() || is_captured_unseen(stream)) return record::lapse::capture;
    const ContextPages* pages = load(state_of(stream).pages);
    if (pages == nullptr) return 0;  // the context died before they were pinned
    const Word address = pages->address + slot_of(stream) * sizeof(std::uint32_t);
    const int status = driver_api()->write_value(load(stream.handle), address, static_cast<std::uint32_t>(ticket), 0);
    if (status != 0) return note_markers_refused(status);
    store(stream.marked, ticket);
    return 0;
}

std::array<ContextPages, 64> all_pages;
SpinLock markers_lock;

// Pinning waits for the context's running work, and perhaps for other contexts'. Any of it may be waiting for
// this thread, but of another context's only what looks like it is feared, or a busy GPU would shut out the rest.
bool would_pinning_wait(Word context) {
    const auto is_in_the_way = [&](record::Stream& stream) {
        read_marker(stream);
        if (load(stream.context) == context) return !is_drained(stream);
        return load(stream.completed) < load(state_of(stream).last_blocker);
    };
    return std::ranges::any_of(named_streams(), is_in_the_way) ||
           !is_drained(the_record().streams[record::overflow_stream]);
}

int pin(ContextPages& pages) {
    const DriverApi& driver = *driver_api();
    if (pages.shared == nullptr) pages.shared = map_zeroed<SharedWithGpu>();
    if (pages.shared == nullptr) return status::out_of_memory;
    const RelaxedCaptureMode relaxed(driver);
    const int status = driver.register_host(pages.shared, sizeof *pages.shared, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (status != 0 && status != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) return status;
    return driver.device_address_of_host(&pages.address, pages.shared, 0);
}

// Finds the current context's pages, pinning them if need be. Returns why there are none, or 0.
record::Lapses find_pages(Word context, ContextPages*& found) {
    if (driver_api()->write_value == nullptr) return note_markers_refused(CUDA_ERROR_NOT_SUPPORTED);
    const std::lock_guard guard(markers_lock);
    auto* pages = std::ranges::find(all_pages, context, &ContextPages::context);
    if (pages == all_pages.end()) {
        const CaptureGate gate;
        if (!gate.is_open()) return record::lapse::capture;
        pages = std::ranges::find(all_pages, Word{0}, &ContextPages::context);
        if (pages == all_pages.end()) return record::lapse::no_stream_slot;
        if (would_pinning_wait(context)) return record::lapse::not_pinned;
        if (const int status = pin(*pages); status != 0) return note_markers_refused(status);
        discard_driver_log();
        pages->has_one_queue = number_in_variable("CUDA_DEVICE_MAX_CONNECTIONS") == 1;  // programs set it themselves
        pages->context = context;
    }
    found = pages;
    return 0;
}

[[gnu::cold, gnu::noinline]] record::Lapses attach_pages(record::Stream& stream) {
    ContextPages* pages = nullptr;
    const record::Lapses lapses = find_pages(load(stream.context), pages);
    store(state_of(stream).pages, pages);
    if (pages != nullptr) store(stream.marker_address, word_of(&pages->shared->tickets[slot_of(stream)]));
    return lapses;
}

}  // namespace

record::Lapses prepare_markers(record::Stream& stream) {
    if (slot_of(stream) == record::overflow_stream) return record::lapse::no_stream_slot;
    if (load(the_record().header.markers_failed) != 0) return record::lapse::markers_refused;
    return load(state_of(stream).pages) != nullptr ? 0 : attach_pages(stream);
}

record::Lapses mark_last_ticket(record::Stream& stream) { return write_marker(stream, stream.enqueued); }

record::Lapses add_fence(record::Stream& stream, Word& ticket) {
    const std::lock_guard guard(state_of(stream).ticket_lock);
    // Published only once it is enqueued, or another thread's wait could be taken to have covered it.
    const record::Lapses lapses = write_marker(stream, stream.enqueued + 1);
    ticket = stream.marked > stream.enqueued ? stream.marked : 0;
    if (ticket != 0) store(stream.enqueued, ticket);
    return lapses;
}

void pin_pages_early() {
    if (settings().mode == Mode::off || load(the_record().header.markers_failed) != 0) return;
    ContextPages* pages = nullptr;
    if (const Word context = current_context()) find_pages(context, pages);
}

void release_pages_of(Word context) {
    const std::lock_guard guard(markers_lock);
    for (ContextPages& pages : all_pages) {
        if (pages.context == context) pages.context = 0;
    }
}

// The parent's tickets would mislead.
void reset_pages_after_fork() {
    for (ContextPages& pages : all_pages) {
        if (pages.shared != nullptr) pages = {};
    }
}

}  // namespace cudiag::shim

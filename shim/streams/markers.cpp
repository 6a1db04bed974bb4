#include "streams/markers.hpp"

#include <mutex>

#include "base/settings.hpp"
#include "driver/api.hpp"
#include "streams/capture_gate.hpp"
#include "streams/pages.hpp"

namespace cudiag::shim {
namespace {

// `async` cannot afford to ask.
bool is_captured_unseen(record::Stream& stream) {
    int capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (settings().mode != Mode::sync) return false;
    return is_capture_error(driver_api()->is_capturing(load(stream.handle), &capture)) ||
           capture != CU_STREAM_CAPTURE_STATUS_NONE;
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

}  // namespace cudiag::shim

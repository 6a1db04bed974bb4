#include "streams/events.hpp"

#include <mutex>
#include <optional>

#include "driver/api.hpp"
#include "driver/handles.hpp"
#include "streams/capture_gate.hpp"
#include "streams/order.hpp"
#include "streams/program_wait.hpp"
#include "streams/stream_hooks.hpp"
#include "streams/streams.hpp"

namespace cudiag::shim {
namespace {

// An event that loses its place to another only tells less.
struct Place {
    Word event;  // 0 while nothing is known
    Point point;
    std::uint32_t changes;    // tells a thread that another recorded the event during its call
    std::uint32_t recorders;  // calls in progress
};

std::array<Place, 4096> places;
SpinLock events_lock;

Place& place_of(Word event) { return places[mix(1, event) % places.size()]; }

bool is_distrusted(Word event) {
    HandleInfo* info = find_handle(event);
    return info != nullptr && load(info->is_recorded_unseen);
}

void forget(Word event) {
    const std::lock_guard guard(events_lock);
    if (Place& place = place_of(event); place.event == event) place.event = 0;
}

record::Stream* stream_of(Word event) {
    const std::lock_guard guard(events_lock);
    const Place& place = place_of(event);
    return event != 0 && place.event == event ? &the_record().streams[place.point.stream] : nullptr;
}

// Forwards a call that waits for the event, and returns what it waited for, if that is known.
std::optional<Point> forward_and_find(Call& call, Word event) {
    std::unique_lock guard(events_lock);
    const Place before = place_of(event);
    guard.unlock();
    if (!call.forward() || before.event != event || event == 0) return std::nullopt;
    guard.lock();
    return place_of(event).changes == before.changes ? std::optional(before.point) : std::nullopt;
}

}  // namespace

void on_event_record(Call& call) {
    forget(call.argument(0));
    const OutermostCall outermost(call, can_find_stream(call));
    if (!outermost) return;
    const Word event = call.argument(0);
    const Word handle = call.stream(call.argument(1));
    // A captured event stands for no work yet.
    const Word context = capture_of(handle) == 0 && !is_distrusted(event) ? current_context() : 0;
    record::Stream* stream = context != 0 ? &open_stream(context, handle) : nullptr;
    if (stream != nullptr && slot_of(*stream) == record::overflow_stream) stream = nullptr;
    ImplicitOrder implicit;
    if (stream != nullptr) implicit.find(*stream);
    Word ticket = stream != nullptr ? load(stream->enqueued) : 0;

    Place& place = place_of(event);
    std::unique_lock guard(events_lock);
    place.event = 0;
    const std::uint32_t changes = ++place.changes;
    const bool is_alone = ++place.recorders == 1;
    guard.unlock();
    bool is_known = call.forward() && stream != nullptr;
    if (is_known && implicit.holds_up()) {
        const Word own = take_ticket(*stream);
        implicit.follow(*stream, own);
        is_known = own == ++ticket;  // or another thread's work has slipped in, perhaps behind the event
    }
    guard.lock();
    --place.recorders;
    if (!is_known || !is_alone || place.changes != changes) return;
    place.event = event;
    place.point = {ticket, slot_of(*stream)};
}

void on_event_wait(Call& call) {
    const ProgramWait wait(call, waits_in(call, Waits::perhaps), stream_of(call.argument(0)));
    if (const auto point = forward_and_find(call, call.argument(0)))
        note_completed(the_record().streams[point->stream], point->ticket);
}

void on_stream_wait_event(Call& call) {
    const OutermostCall outermost(call, can_find_stream(call));
    if (!outermost) return;
    HoldUp hold_up(call.stream(call.argument(0)));
    const auto source = forward_and_find(call, call.argument(1));
    if (call.status() != 0) return;
    if (source && load(the_record().streams[source->stream].completed) >= source->ticket) return;
    if (const Word ticket = hold_up.note_enqueued(); ticket != 0 && source)
        note_wait(hold_up.stream(), ticket, *source);
}

void on_event_destroy(Call& call) {
    const Word event = call.argument(0);
    forget(event);
    if (HandleInfo* info = find_handle(event)) store(info->is_recorded_unseen, false);
    call.forward();
}

void distrust_event(Word event) {
    store(define_handle(event).is_recorded_unseen, true);
    forget(event);
}

void on_open_shared_event(Call& call) {
    if (call.forward()) distrust_event(*call.argument<Word*>(0));
}

}  // namespace cudiag::shim

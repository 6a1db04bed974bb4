#include "launches/localizer.hpp"

#include <algorithm>
#include <mutex>

#include "base/settings.hpp"
#include "driver/api.hpp"
#include "streams/markers.hpp"
#include "streams/staged_values.hpp"
#include "streams/waiting.hpp"

namespace cudiag::shim {
namespace {

namespace lapse = record::lapse;

// Ample for a kernel of one warp, unless it is indeed waiting for the host.
constexpr std::int64_t patience_for_one_warp = 2000;

// Where a marker can tell as much as a wait, waiting for a late peer is not worth a whole deadline.
constexpr std::int64_t shorter_by = 8;

bool has_one_queue(const record::Stream& stream) {
    const ContextPages* pages = load(state_of(stream).pages);
    return pages != nullptr && pages->has_one_queue;
}

// A launch blocks once its queue is full, which is a deadlock if the stream is waiting for this thread. So behind
// work that `sync` has not seen finish, its markers soon thin out.
constexpr Word densely_marked_tickets = 128, thinned_period = 32;

bool has_long_queue(record::Stream& stream) {
    return load(stream.enqueued) > load(stream.completed) + densely_marked_tickets;
}

// How many tickets share a marker.
Word marker_period(record::Stream& stream) {
    if (settings().mode == Mode::async) return settings().marker_period;
    return has_long_queue(stream) ? thinned_period : 1;
}

int fault_in(int status) { return is_sticky(status) ? status : 0; }

}  // namespace

int Localizer::make_way(const CheckedTensors* checked, record::Launch& launch, Word number) {
    const Settings& given = settings();
    ticket_ahead_ = load(stream_.enqueued);
    if (given.mode == Mode::off) {
        implicit_.find(stream_);
        return 0;
    }
    const InContext in_context(load(stream_.context), work_.context);
    no_markers_ = prepare_markers(stream_);
    is_prepared_ = true;
    if (work_.may_follow_unseen_work && slot_of(stream_) != record::overflow_stream) take_ticket(stream_);
    if (given.mode == Mode::sync) {
        if (const int fault = wait_for_earlier_work(checked != nullptr)) return fault;
    } else {
        implicit_.find(stream_);
    }
    const bool has_staged = checked != nullptr && read_values(*checked, launch, number);
    const bool is_separate =
        load(stream_.marked) == load(stream_.enqueued) || is_drained(stream_) || marker_period(stream_) > 1;
    if (has_staged || !is_separate || implicit_.holds_up()) [[unlikely]] {
        if (!add_fence_ahead() && has_staged) lapses_ |= lapse::values_unread;
    }
    return 0;
}

// NCCL starts the work that its kernels wait for only after their launch has returned, and its helper threads make
// copies meanwhile. So neither waits for anything that came before.
[[gnu::noinline]] int Localizer::wait_for_earlier_work(bool checks_values) {
    const bool may_wait = work_.waits_for != WaitsFor::peers && work_.kind != record::Work::copy;
    int status = may_wait ? wait_for_other_streams() : 0;
    const bool is_unknown = slot_of(stream_) == record::overflow_stream;
    if (may_wait && !is_sticky(status) && (is_unknown ? checks_values : !is_drained(stream_))) {
        status = wait_for_own_stream(checks_values);
        is_behind_work_ = status != 0;
    }
    implicit_.find(stream_);
    is_behind_work_ = is_behind_work_ || implicit_.holds_up() || (!may_wait && !is_unknown && !is_drained(stream_));
    if (is_behind_work_) lapses_ |= load(state_of(stream_).given_up);
    return fault_in(status);
}

int Localizer::wait_for_other_streams() {
    bool has_missed = false;
    for (record::Stream& other : named_streams()) {
        if (&other == &stream_ || !has_unfinished_launch(other) || load(other.context) != load(stream_.context))
            continue;
        const record::Lapses given_up = load(state_of(other).given_up);
        const int status =
            wait_for_other(other, work_.handle, given_up != 0 || has_missed ? 0 : patience_microseconds());
        if (is_sticky(status)) return status;
        if (status == not_during_capture) lapses_ |= lapse::capture;
        if (status != status::not_ready) continue;
        has_missed = has_missed || given_up == 0;
        give_up(other, (given_up & lapse::gate) != 0 ? lapse::gate : lapse::deadline);
    }
    return 0;
}

int Localizer::wait_for_own_stream(bool checks_values) {
    const record::Lapses given_up = load(state_of(stream_).given_up);
    // Where markers do not tell each launch apart, a further wait may still rescue what follows.
    const bool markers_suffice = no_markers_ == 0 && !has_long_queue(stream_);
    const bool is_hopeless = markers_suffice ? given_up != 0 : (given_up & lapse::gate) != 0;
    const bool is_brief = markers_suffice && !checks_values;
    const int status =
        wait_for_own(stream_, work_.handle, is_hopeless ? 0 : patience_microseconds() / (is_brief ? shorter_by : 1));
    if (status == not_during_capture) lapses_ |= lapse::capture;
    if (status == status::not_ready && !is_hopeless) give_up(stream_, lapse::deadline);
    return status;
}

void Localizer::give_up(record::Stream& stream, record::Lapses why) {
    lapses_ |= why;
    if (slot_of(stream) == record::overflow_stream) return;
    std::atomic_ref(state_of(stream).given_up).fetch_or(why);
    raise_to(state_of(stream).last_blocker, load(stream.enqueued));
}

// Returns whether a copy was queued.
[[gnu::noinline]] bool Localizer::read_values(const CheckedTensors& checked, record::Launch& launch, Word number) {
    const bool is_empty = settings().mode == Mode::sync && !is_behind_work_;
    const bool has_room = settings().mode == Mode::async || !has_long_queue(stream_);
    const bool can_stage = no_markers_ == 0 && (lapses_ & lapse::capture) == 0 && has_room;
    for (const Values& values : checked.all()) {
        if (!is_empty) {
            lapses_ |= can_stage ? stage_values(values, stream_, launch, number) : lapse::values_unread;
        } else if (record::Ref scan = 0; load(launch.scan) == 0) {
            lapses_ |= scan_values_now(values, work_.handle, scan);
            store(launch.scan, scan);
        }
    }
    return !is_empty && can_stage && checked.count != 0;
}

[[gnu::noinline]] bool Localizer::add_fence_ahead() {
    Word ticket = 0;
    if (no_markers_ == 0 && (lapses_ & lapse::capture) == 0) lapses_ |= add_fence(stream_, ticket);
    if (ticket == 0) return false;
    implicit_.follow(stream_, ticket);
    ticket_ahead_ = ticket;
    return true;
}

void Localizer::note_enqueued(record::Launch& launch) {
    StreamState& state = state_of(stream_);
    {
        const std::lock_guard guard(state.ticket_lock);
        give_ticket(stream_, launch);
        ticket_ = stream_.enqueued;
        if (settings().mode == Mode::async) mark();
    }
    if (implicit_.holds_up()) implicit_.follow(stream_, ticket_);
    if (work_.waits_for != WaitsFor::nothing) raise_to(state.last_blocker, ticket_);
}

// Under the stream's `ticket_lock`.
void Localizer::mark() {
    if (!is_prepared_) return;
    if (no_markers_ != 0) {
        lapses_ |= no_markers_;
    } else if (work_.waits_for != WaitsFor::nothing && has_one_queue(stream_)) {
        lapses_ |= lapse::one_queue;  // the next launch in this stream has to wait anyway, and gets a fence
    } else if (const Word period = marker_period(stream_); period > 1 && stream_.enqueued - stream_.marked < period) {
        lapses_ |= settings().mode == Mode::async ? lapse::sparse_markers : lapse::long_queue;
    } else {
        const InContext in_context(load(stream_.context), work_.context);
        lapses_ |= mark_last_ticket(stream_);
        has_marker_ = stream_.marked >= ticket_;
    }
}

// Another thread's launch may have been enqueued behind this one, and yet have got the earlier ticket.
Word Localizer::done_ticket() const { return ticket_ == ticket_ahead_ + 1 ? ticket_ : ticket_ahead_; }

int Localizer::follow_up(bool is_done) {
    if (is_done) note_completed(stream_, done_ticket());
    has_finished_ = is_done;
    if (is_done || settings().mode != Mode::sync) return 0;
    const int status = wait_for_it();
    has_finished_ = status == 0;
    if (status == not_during_capture) lapses_ |= lapse::capture;
    if (status != status::not_ready || (lapses_ & lapse::capture) != 0) return fault_in(status);
    const std::lock_guard guard(state_of(stream_).ticket_lock);
    mark();
    return 0;
}

[[gnu::noinline]] int Localizer::wait_for_it() {
    if (work_.waits_for == WaitsFor::peers) return status::not_ready;
    if (work_.waits_for == WaitsFor::host) give_up(stream_, lapse::gate);
    const bool is_doubted = work_.waits_for == WaitsFor::perhaps_host && no_markers_ == 0;
    std::int64_t patience = patience_microseconds();
    if (is_doubted) patience = std::min(patience, patience_for_one_warp);
    const bool only_looks = is_behind_work_ || work_.waits_for == WaitsFor::host;
    const InContext in_context(load(stream_.context), work_.context);
    const int status = wait_for_own(stream_, work_.handle, only_looks ? 0 : patience);
    if (status == status::not_ready && !only_looks) give_up(stream_, is_doubted ? lapse::gate : lapse::deadline);
    return status;
}

}  // namespace cudiag::shim

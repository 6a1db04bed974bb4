#include "streams/program_wait.hpp"

#include "base/settings.hpp"
#include "process/interruption.hpp"
#include "streams/order.hpp"
#include "streams/waiting.hpp"

namespace cudiag::shim {
namespace {

std::uint32_t threads_seen;
thread_local std::uint32_t own_number;

// Threads that share a slot only tell less.
record::Wait& own_slot() {
    if (own_number == 0) own_number = increment(threads_seen);
    return the_record().waits[own_number % the_record().waits.size()];
}

void read_all_markers() {
    for (record::Stream& stream : named_streams()) read_marker(stream);
}

bool has_outlasted_deadline(record::Stream& stream) {
    return (load(state_of(stream).given_up) & record::lapse::deadline) != 0 && !is_drained(stream);
}

// `sync` has waited for every kernel but NCCL's. Here the program is about to wait for those anyway.
bool will_be_long(Waits waits, record::Stream* stream, Word context) {
    const bool may_poll = waits == Waits::surely && load(the_record().job.communicator_count) != 0;
    if (stream != nullptr && !load(state_of(*stream).is_ordered_implicitly) && !may_poll)
        return has_outlasted_deadline(*stream);
    const auto streams = named_streams();
    const Word wanted = stream != nullptr ? load(stream->context) : context;
    const auto is_concerned = [&](record::Stream& one) {
        if (stream != nullptr && &one != stream && !load(state_of(one).is_ordered_implicitly)) return false;
        return wanted == 0 || load(one.context) == wanted;
    };
    if (std::ranges::any_of(streams, [&](auto& one) { return is_concerned(one) && has_outlasted_deadline(one); }))
        return true;
    if (!may_poll) return false;
    if (stream != nullptr)
        return !is_drained(*stream) &&
               wait_for_own(*stream, load(stream->handle), patience_microseconds()) == status::not_ready;
    return context != 0 && std::ranges::any_of(streams, [&](record::Stream& one) {
               return is_concerned(one) && has_unfinished_launch(one) &&
                      wait_for_other(one, Call::legacy_stream, patience_microseconds()) == status::not_ready;
           });
}

}  // namespace

Waits waits_in(const Call& call, Waits if_blocking) {
    return contains(call.function().name(), "Query") ? Waits::never : if_blocking;
}

ProgramWait::ProgramWait(const Call& call, Waits waits, record::Stream* stream, Word context)
    : call_(call), waits_(waits) {
    last_wait.begin(monotonic_milliseconds());
    if (waits == Waits::surely && stream != nullptr) read_marker(*stream);
    if (waits == Waits::surely && stream == nullptr) read_all_markers();
    record::Wait& slot = own_slot();
    store(slot.stream, stream != nullptr ? slot_of(*stream) : record::overflow_stream);
    store(slot.context, stream != nullptr ? load(stream->context) : context);
    store(slot.since_ms, last_wait.since_ms);
    store(slot.polled_ms, 0);

    const Settings& given = settings();
    const bool is_left_to_itself = given.run_marker[0] == '\0' && given.stall_ms != 0;
    if (given.mode != Mode::sync || waits == Waits::never || !is_left_to_itself || has_fault()) return;
    watches_signals_ = will_be_long(waits, stream, context);
    if (watches_signals_) watch_for_interruption(read_all_markers);
}

ProgramWait::~ProgramWait() {
    if (watches_signals_) stop_watching_for_interruption();
    if (call_.status() == status::not_ready) {
        last_wait.left_ms = monotonic_milliseconds();
        store(own_slot().polled_ms, last_wait.left_ms);
        return;
    }
    if (waits_ != Waits::perhaps) last_wait.left_ms = 0;
    store(own_slot().since_ms, 0);
}

}  // namespace cudiag::shim

#include "streams/stream_hooks.hpp"

#include "base/settings.hpp"
#include "calls/nccl.hpp"
#include "driver/api.hpp"
#include "streams/capture_gate.hpp"
#include "streams/markers.hpp"
#include "streams/program_wait.hpp"
#include "streams/streams.hpp"

namespace cudiag::shim {
namespace {

Word context_waited_for(const Call& call) {
    constexpr int api_with_context_argument = 13000;
    const bool has_argument = call.library() == Library::driver && call.has_second_abi(api_with_context_argument);
    return has_argument && call.argument(0) != 0 ? call.argument(0) : current_context();
}

void hold_up_stream(Call& call, bool waits_for_host) {
    const OutermostCall outermost(call, can_find_stream(call));
    if (!outermost) return;
    HoldUp hold_up(call.stream(call.argument(0)));
    const Word ticket = call.forward() ? hold_up.note_enqueued() : 0;
    if (ticket == 0) return;
    StreamState& state = state_of(hold_up.stream());
    raise_to(state.last_blocker, ticket);
    if (waits_for_host) std::atomic_ref(state.given_up).fetch_or(record::lapse::gate);
}

}  // namespace

bool can_find_stream(const Call& call) { return call.library() == Library::driver || current_context() != 0; }

HoldUp::HoldUp(Word handle) : handle_(handle) {
    const Word context = capture_of(handle) == 0 ? current_context() : 0;
    record::Stream* stream = context != 0 ? &open_stream(context, handle) : nullptr;
    if (stream == nullptr || slot_of(*stream) == record::overflow_stream) return;
    stream_ = stream;
    implicit_.find(*stream);
    if (settings().mode == Mode::off) return;
    const InContext in_context(load(stream->context), context);
    prepare_markers(*stream);  // afterwards that would have to wait for this operation
}

Word HoldUp::note_enqueued() {
    // A wait for a captured event draws the stream into the capture.
    if (stream_ == nullptr || capture_of(handle_) != 0) return 0;
    const Word ticket = take_ticket(*stream_);
    implicit_.follow(*stream_, ticket);
    return ticket;
}

void on_stream_wait(Call& call) {
    record::Stream* stream =
        named_streams().empty() ? nullptr : find_stream(current_context(), call.stream(call.argument(0)));
    if (stream == nullptr) {
        call.forward();
        return;
    }
    const Word enqueued = load(stream->enqueued);
    const ProgramWait wait(call, waits_in(call, Waits::surely), stream);
    if (call.forward()) note_completed(*stream, enqueued);
}

void on_context_wait(Call& call) {
    const auto streams = named_streams();
    std::array<Word, stream_slots> enqueued{};
    const Word context = streams.empty() ? 0 : context_waited_for(call);
    for (record::Stream& stream : streams) {
        // In this order, a slot that changes hands meanwhile gives a count of work that has finished.
        const Word seen = load(stream.enqueued);
        if (context != 0 && load(stream.context) == context) enqueued[slot_of(stream)] = seen;
    }
    const ProgramWait wait(call, Waits::surely, nullptr, context);
    if (!call.forward()) return;
    for (record::Stream& stream : streams) {
        if (const Word ticket = enqueued[slot_of(stream)]) note_completed(stream, ticket);
    }
}

void on_create_stream(Call& call) {
    if (call.forward()) note_stream_created(*call.argument<Word*>(0), (call.argument(1) & CU_STREAM_NON_BLOCKING) == 0);
}

void on_create_blocking_stream(Call& call) {
    if (call.forward()) note_stream_created(*call.argument<Word*>(0), true);
}

void on_host_function(Call& call) { hold_up_stream(call, false); }

// NCCL's own waits end without the program's help.
void on_wait_for_value(Call& call) { hold_up_stream(call, !is_inside_nccl()); }

}  // namespace cudiag::shim

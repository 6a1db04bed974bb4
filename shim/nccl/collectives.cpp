#include "nccl/collectives.hpp"

#include <algorithm>

#include "nccl/communicators.hpp"
#include "stacks/site.hpp"
#include "streams/capture_gate.hpp"
#include "streams/state.hpp"

namespace cudiag::shim {
namespace {

using record::Collective;

// The position that the first collective of this thread's group may have.
thread_local Word first_in_group;

Collective& slot_at(Word position) { return job().collectives[position % job().collectives.size()]; }

// Before the call, its kernel is the stream's next at the earliest; afterwards, the last at the latest.
// The stream is found by device and not by context, as one thread may drive several GPUs in a group.
void tie_to_stream(Collective& collective, bool is_after_call) {
    for (record::Stream& stream : named_streams()) {
        if (load(stream.handle) != collective.stream_handle || load(stream.destroyed) != 0) continue;
        if (load(stream.thread) != 0 && load(stream.thread) != collective.thread) continue;
        const bool is_default = collective.stream_handle <= Call::per_thread_stream;
        if (is_default && load(stream.device) != collective.device) continue;
        collective.stream = slot_of(stream);
        raise_to(collective.ticket, load(stream.enqueued) + (is_after_call ? 0 : 1));
        return;
    }
}

}  // namespace

void track_collective(Call& call, std::size_t elements, std::size_t communicator, bool is_transfer) {
    record::Communicator* owner = is_inside_nccl() ? nullptr : communicator_in_use(call.argument(communicator), call);
    if (owner == nullptr) {
        forward_to_nccl(call);
        return;
    }
    const Arena arena = history_arena();
    const record::Site site = current_site(arena);
    const Word stream = call.stream(call.argument(communicator + 1));
    if (capture_of(stream) != 0) store(job().has_captured, 1);
    // Before the call, which may never return: NCCL connects to its peers at first use.
    const Word position = increment(job().collective_count);
    Collective& entry = slot_at(position);
    store(entry.position, 0);
    entry = {.number = is_transfer ? 0 : increment(owner->enqueued),
             .elements = call.argument(elements),
             .stream_handle = stream,
             .enqueued_ms = monotonic_milliseconds(),
             .function = arena.text(call.function().name()),
             .native = site.native,
             .python = site.python,
             .communicator = owner->serial,
             .thread = thread_id(),
             .peer = is_transfer ? call.argument<int>(communicator - 1) : -1,
             .device = owner->device,
             .launches_before = load(the_record().header.launch_count),
             .type = call.argument<std::uint32_t>(elements + 1) + 1};
    store(job().last_collective_ms, entry.enqueued_ms);
    tie_to_stream(entry, false);
    store(entry.position, position);
    forward_to_nccl(call);
    if (load(entry.position) != position) return;
    if (call.status() == nccl_invalid_argument) {  // its peers never heard of it
        store(entry.position, 0);
        if (!is_transfer) store(owner->enqueued, entry.number - 1);
    } else if (!was_accepted(call)) {
        store(entry.ticket, 0);
    } else if (group_depth == 0) {
        tie_to_stream(entry, true);
    }
}

void on_group_start(Call& call) {
    forward_to_nccl(call);
    if (call.status() == 0 && !is_inside_nccl() && group_depth++ == 0)
        first_in_group = load(job().collective_count) + 1;
}

void on_group_end(Call& call) {
    forward_to_nccl(call);
    if (is_inside_nccl() || group_depth == 0) return;
    --group_depth;
    if (group_depth > 0 || !was_accepted(call)) return;
    if (call.status() == 0) note_joins_finished();
    const Word last = load(job().collective_count);
    const Word kept = std::min<Word>(last, job().collectives.size());
    for (Word position = std::max(first_in_group, last - kept + 1); position <= last; ++position) {
        Collective& entry = slot_at(position);
        if (load(entry.position) == position && entry.thread == thread_id()) tie_to_stream(entry, true);
    }
}

}  // namespace cudiag::shim

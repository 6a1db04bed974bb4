#include "streams/streams.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "calls/call.hpp"
#include "driver/api.hpp"
#include "driver/handles.hpp"
#include "streams/order.hpp"

namespace cudiag::shim {
namespace {

std::size_t states_used;
SpinLock streams_lock;
thread_local std::uint16_t last_slot;

std::uint32_t owner_of(Word handle) { return handle == Call::per_thread_stream ? thread_id() : 0; }

bool is_idle(record::Stream& stream) {
    read_marker(stream);
    return !has_unfinished_launch(stream);
}

// A thread's default stream ends with the thread, and no call says so.
bool has_lost_its_thread(record::Stream& stream) {
    const std::uint32_t owner = load(stream.thread);
    return owner != 0 && syscall(SYS_tgkill, getpid(), owner, 0) != 0 && errno == ESRCH;
}

// A reused slot keeps its counts, so the launches of its earlier stream stay finished.
record::Stream* free_slot() {
    const auto streams = named_streams();
    const auto reusable = std::ranges::find_if(
        streams, [](record::Stream& stream) { return load(stream.destroyed) != 0 && is_idle(stream); });
    if (reusable != streams.end()) return &*reusable;
    record::Record& record = the_record();
    if (record.header.stream_count == record.streams.size()) {
        const auto orphan = std::ranges::find_if(
            streams, [](record::Stream& stream) { return is_idle(stream) && has_lost_its_thread(stream); });
        if (orphan == streams.end()) return nullptr;
        store(orphan->destroyed, 1);
        return &*orphan;
    }
    record::Stream& added = record.streams[record.header.stream_count];
    store(added.destroyed, 1);
    states_used = increment(record.header.stream_count);
    return &added;
}

// Null unless the hooks saw the stream made.
HandleInfo* creation_of(Word handle) {
    HandleInfo* info = handle > Call::per_thread_stream ? find_handle(handle) : nullptr;
    return info != nullptr && load(info->context) != 0 && load(info->device_from_one) > 0 ? info : nullptr;
}

struct Identity {
    Word context, handle;
    std::int8_t device;
    std::uint16_t legacy;
};

record::Stream& add_stream(const Identity& identity) {
    const std::lock_guard guard(streams_lock);
    if (record::Stream* known = find_stream(identity.context, identity.handle)) return *known;
    record::Stream* stream = free_slot();
    if (stream == nullptr) return the_record().streams[record::overflow_stream];
    abandon_work(*stream);
    StreamState& state = state_of(*stream);
    store(state.pages, nullptr);
    store(stream->marker_address, 0);
    store(state.given_up, 0);
    store(state.legacy, identity.legacy);
    store(state.followed_legacy, 0);
    store(state.is_ordered_implicitly, identity.legacy != 0);
    if (identity.legacy != 0) store(stream_states[identity.legacy].is_ordered_implicitly, true);
    store(stream->context, identity.context);
    store(stream->handle, identity.handle);
    store(stream->thread, owner_of(identity.handle));
    store(stream->device, identity.device);
    store(stream->destroyed, 0);
    return *stream;
}

[[gnu::cold, gnu::noinline]] record::Stream& open_new_stream(Word context, Word handle) {
    Identity identity{context, handle, current_device(), 0};
    bool is_blocking = handle == Call::per_thread_stream;
    // A copy or a wait may name a stream of another context.
    if (HandleInfo* created = creation_of(handle)) {
        identity = {load(created->context), handle, static_cast<std::int8_t>(device_of_stream(handle)), 0};
        is_blocking = load(created->is_blocking);
    }
    if (is_blocking) identity.legacy = slot_of(add_stream({identity.context, Call::legacy_stream, identity.device, 0}));
    return add_stream(identity);
}

}  // namespace

record::Stream* find_stream(Word context, Word handle) {
    const auto is_it = [&](record::Stream& stream) {
        if (load(stream.destroyed) != 0 || load(stream.handle) != handle) return false;
        return handle > Call::per_thread_stream ||
               (load(stream.context) == context && load(stream.thread) == owner_of(handle));
    };
    if (record::Stream& last = the_record().streams[last_slot]; is_it(last)) return &last;
    const auto streams = named_streams();
    const auto found = std::ranges::find_if(streams, is_it);
    if (found == streams.end()) return nullptr;
    last_slot = slot_of(*found);
    return &*found;
}

record::Stream& open_stream(Word context, Word handle) {
    record::Stream* known = find_stream(context, handle);
    return known != nullptr ? *known : open_new_stream(context, handle);
}

void note_stream_created(Word handle, bool is_blocking) {
    HandleInfo& info = define_handle(handle);
    store(info.device_from_one, static_cast<std::int8_t>(current_device() + 1));
    store(info.is_blocking, is_blocking);
    store(info.context, current_context());
}

int device_of_stream(Word handle) {
    HandleInfo* created = creation_of(handle);
    return created != nullptr ? load(created->device_from_one) - 1 : -1;
}

void close_stream(record::Stream& stream) {
    const std::lock_guard guard(state_of(stream).handle_lock);
    store(stream.destroyed, 1);
}

void forget_stream(Word handle) {
    if (handle <= Call::per_thread_stream) return;
    if (record::Stream* stream = find_stream(0, handle)) close_stream(*stream);
    if (creation_of(handle) != nullptr) define_handle(handle);
}

void reset_streams_after_fork() {
    for (StreamState& state : std::span(stream_states).first(states_used)) std::construct_at(&state);
    states_used = 0;
}

}  // namespace cudiag::shim

#include "streams/order.hpp"

#include <algorithm>
#include <mutex>

#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

struct Wait {
    Word ticket;
    Point source;
};

// A stream's latest waits, oldest first. One that is pushed out only tells less.
struct Waits {
    std::size_t count;
    std::array<Wait, 16> pending;

    void drop_oldest(std::size_t dropped) {
        std::shift_left(pending.begin(), pending.begin() + static_cast<std::ptrdiff_t>(count),
                        static_cast<std::ptrdiff_t>(dropped));
        store(count, count - dropped);
    }
};

std::array<Waits, stream_slots> waits;
SpinLock lock;

[[gnu::noinline]] void settle_waits(std::uint16_t first) {
    auto& streams = the_record().streams;
    const std::lock_guard guard(lock);
    std::array<std::uint16_t, 64> advanced{first};
    for (std::size_t left = 1; left != 0;) {
        const std::uint16_t slot = advanced[--left];
        Waits& own = waits[slot];
        std::size_t ended = 0;
        for (; ended < own.count && own.pending[ended].ticket <= load(streams[slot].completed); ++ended) {
            const Point source = own.pending[ended].source;
            raise_to(streams[source.stream].completed, source.ticket);
            if (waits[source.stream].count != 0 && left < advanced.size()) advanced[left++] = source.stream;
        }
        own.drop_oldest(ended);
    }
}

bool is_history_frozen() { return load(the_record().header.has_fault) != 0; }

}  // namespace

void note_completed(record::Stream& stream, Word ticket) {
    const std::uint16_t slot = slot_of(stream);
    if (slot == record::overflow_stream || is_history_frozen()) return;
    raise_to(stream.completed, ticket);
    if (load(waits[slot].count) != 0) settle_waits(slot);
    if (is_drained(stream)) store(state_of(stream).given_up, 0);
}

void note_wait(record::Stream& stream, Word ticket, Point source) {
    // CUDA does not say whether a wait ends when the other context dies, so it proves nothing about that one.
    if (load(the_record().streams[source.stream].context) != load(stream.context)) return;
    const std::lock_guard guard(lock);
    Waits& own = waits[slot_of(stream)];
    // With no launch between two waits for one stream, the later says all.
    const bool replaces_last = own.count != 0 && own.pending[own.count - 1].source.stream == source.stream &&
                               own.pending[own.count - 1].source.ticket <= source.ticket &&
                               own.pending[own.count - 1].ticket > load(stream.last_launch);
    if (replaces_last) store(own.count, own.count - 1);
    if (own.count == own.pending.size()) own.drop_oldest(1);
    own.pending[own.count] = {ticket, source};
    store(own.count, own.count + 1);
}

void abandon_work(record::Stream& stream) {
    const std::lock_guard guard(lock);
    store(waits[slot_of(stream)].count, 0);
    if (!is_history_frozen()) raise_to(stream.completed, load(stream.enqueued));
}

void ImplicitOrder::find_sources(record::Stream& stream) {
    const auto consider = [&](record::Stream& source, Word followed) {
        const Word ticket = load(source.enqueued);
        if (ticket > std::max(followed, load(source.completed)) && count_ < sources_.size())
            sources_[count_++] = {ticket, slot_of(source)};
    };
    StreamState& own = state_of(stream);
    count_ = 0;
    if (const std::uint16_t legacy = load(own.legacy)) {
        consider(the_record().streams[legacy], load(own.followed_legacy));
        return;
    }
    for (record::Stream& other : named_streams()) {
        StreamState& state = state_of(other);
        // Whether the legacy stream still waits for a destroyed stream's work is not documented.
        if (load(state.legacy) == slot_of(stream) && load(other.destroyed) == 0)
            consider(other, load(state.followed_by_legacy));
    }
}

void ImplicitOrder::follow(record::Stream& stream, Word ticket) {
    StreamState& own = state_of(stream);
    for (const Point& source : std::span(sources_).first(count_)) {
        note_wait(stream, ticket, source);
        StreamState& other = state_of(the_record().streams[source.stream]);
        raise_to(load(own.legacy) != 0 ? own.followed_legacy : other.followed_by_legacy, source.ticket);
    }
    count_ = 0;
}

// A child's slots are new, and each is emptied as it is opened.
void reset_order_after_fork() { lock.unlock(); }

}  // namespace cudiag::shim

#include "streams/order.hpp"

#include <algorithm>
#include <mutex>

namespace cudiag::shim {
namespace {

// Waits are numbered from 1, and each points to its stream's one before. One that is overwritten only tells less.
struct Wait {
    Word previous;
    Word ticket;
    Point source;
};

struct StreamWaits {
    Word newest, settled;
};

std::array<Wait, 8192> recent_waits;
Word wait_count;
std::array<StreamWaits, stream_slots> by_stream;
SpinLock order_lock;

void advance(record::Stream& stream, Word ticket) {
    const Word before = load(stream.completed);
    if (ticket <= before) return;
    // Read first: once the stream is idle, another thread may begin the next spell.
    const Word first = load(stream.busy_ticket), last = load(stream.last_launch);
    const std::int64_t began = load(stream.busy_since_us), now = monotonic_microseconds();
    store(stream.moved_ms, now / 1000);
    raise_to(stream.completed, ticket);
    if (before >= last || ticket < last) return;
    auto& spells = the_record().spells;
    record::BusySpell& spell = spells[(mix(1, slot_of(stream)) + last) % spells.size()];
    store(spell.first_ticket, first);
    store(spell.last_ticket, last);
    store(spell.microseconds, now - began);
    store(spell.stream, slot_of(stream));
}

bool has_open_waits(std::uint16_t slot) { return load(by_stream[slot].newest) != load(by_stream[slot].settled); }

[[gnu::noinline]] void settle_waits(std::uint16_t first) {
    auto& streams = the_record().streams;
    const std::lock_guard guard(order_lock);
    std::array<std::uint16_t, 64> advanced{first};
    for (std::size_t left = 1; left != 0;) {
        const std::uint16_t slot = advanced[--left];
        StreamWaits& own = by_stream[slot];
        const Word oldest = std::max(own.settled, wait_count - std::min<Word>(wait_count, recent_waits.size()));
        for (Word number = own.newest; number > oldest; number = recent_waits[number % recent_waits.size()].previous) {
            const auto& [previous, ticket, source] = recent_waits[number % recent_waits.size()];
            if (ticket > load(streams[slot].completed)) continue;
            raise_to(own.settled, number);
            if (source.ticket <= load(streams[source.stream].completed)) continue;
            advance(streams[source.stream], source.ticket);
            if (has_open_waits(source.stream) && left < advanced.size()) advanced[left++] = source.stream;
        }
    }
}

}  // namespace

[[gnu::noinline]] void note_completed(record::Stream& stream, Word ticket) {
    const std::uint16_t slot = slot_of(stream);
    if (slot == record::overflow_stream || has_fault()) return;
    advance(stream, ticket);
    if (has_open_waits(slot)) settle_waits(slot);
    if (is_drained(stream)) store(state_of(stream).given_up, 0);
}

void read_marker(record::Stream& stream) {
    const ContextPages* pages = load(state_of(stream).pages);
    if (pages == nullptr) return;
    const std::uint32_t written = load(pages->shared->tickets[slot_of(stream)]);
    note_completed(stream, record::ticket_in(written, load(stream.enqueued)));
}

void note_wait(record::Stream& stream, Word ticket, Point source) {
    // CUDA does not say whether a wait ends when the other context dies, so it proves nothing about that one.
    if (load(the_record().streams[source.stream].context) != load(stream.context)) return;
    const std::lock_guard guard(order_lock);
    StreamWaits& own = by_stream[slot_of(stream)];
    ++wait_count;
    recent_waits[wait_count % recent_waits.size()] = {own.newest, ticket, source};
    store(own.newest, wait_count);
}

void abandon_work(record::Stream& stream) {
    const std::lock_guard guard(order_lock);
    StreamWaits& own = by_stream[slot_of(stream)];
    store(own.settled, own.newest);
    if (!has_fault()) raise_to(stream.completed, load(stream.enqueued));
}

[[gnu::noinline]] void ImplicitOrder::find_sources(record::Stream& stream) {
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

[[gnu::noinline]] void ImplicitOrder::follow(record::Stream& stream, Word ticket) {
    StreamState& own = state_of(stream);
    for (const Point& source : std::span(sources_).first(count_)) {
        note_wait(stream, ticket, source);
        StreamState& other = state_of(the_record().streams[source.stream]);
        raise_to(load(own.legacy) != 0 ? own.followed_legacy : other.followed_by_legacy, source.ticket);
    }
    count_ = 0;
}

}  // namespace cudiag::shim

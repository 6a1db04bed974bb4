#include "nccl/communicators.hpp"

#include <algorithm>
#include <mutex>

#include "driver/api.hpp"
#include "failures/failures.hpp"
#include "loader/targets.hpp"
#include "process/variables.hpp"
#include "stacks/site.hpp"

namespace cudiag::shim {
namespace {

using record::Communicator;
using record::Membership;

using UniqueId = std::array<Word, 16>;

SpinLock lock;  // never held across a call into NCCL or CUDA

Communicator* find(Word handle) {
    for (Communicator& entry : job().communicators) {
        if (load(entry.serial) == 0) break;
        if (handle != 0 && load(entry.handle) == handle) return &entry;
    }
    return nullptr;
}

// A free entry, else the oldest whose communicator is gone.
Communicator* add(const Call& call, Word id, int size, int rank) {
    const Arena arena = history_arena();
    const record::Site site = current_site(arena);
    Communicator added{.id = id,
                       .created_ms = monotonic_milliseconds(),
                       .function = arena.text(call.function().name()),
                       .native = site.native,
                       .python = site.python,
                       .size = size,
                       .rank = rank,
                       .device = current_context() != 0 ? current_device() : std::int8_t{-1},
                       .state = Membership::joining};
    store(job().is_member, 1);
    record_job_identity();  // workers of multiprocessing often set their rank themselves
    const std::lock_guard guard(lock);
    Communicator& entry = *std::ranges::min_element(job().communicators, {}, [](const Communicator& one) {
        return std::pair(one.serial != 0 && (one.handle != 0 || one.state == Membership::joining), one.serial);
    });
    if (entry.handle != 0) return nullptr;
    added.serial = increment(job().communicator_count);
    entry = added;
    return &entry;
}

void note_outcome(Communicator* entry, const Call& call, const Word* handle) {
    if (entry == nullptr) return;
    if (was_accepted(call) && handle != nullptr) store(entry->handle, *handle);
    if (!was_accepted(call)) store(entry->state, Membership::failed);
    if (call.status() != 0 || group_depth > 0) return;
    store(entry->state, entry->handle != 0 ? Membership::open : Membership::closed);
}

void create(Call& call, const Word* handle, Word id, int size, int rank) {
    Communicator* entry = is_inside_nccl() ? nullptr : add(call, id, size, rank);
    forward_to_nccl(call);
    note_outcome(entry, call, handle);
}

// Every member of the parent splits it, and in the same order.
Word id_of_part(Word parent_handle, Word colour) {
    Communicator* parent = find(parent_handle);
    if (parent == nullptr || parent->id == 0) return 0;
    const std::array<Word, 3> key{parent->id, increment(parent->splits), colour};
    return hash_bytes(key.data(), sizeof key);
}

// In a group, or without blocking, a split gives its handle only after its call has returned.
Communicator* adopt(Word handle, const Call& call) {
    const auto awaits_handle = [](const Communicator& entry) {
        return entry.serial != 0 && entry.handle == 0 && entry.state == Membership::joining;
    };
    auto& entries = job().communicators;
    const bool is_unambiguous = std::ranges::count_if(entries, awaits_handle) == 1;
    Communicator* entry = is_unambiguous ? &*std::ranges::find_if(entries, awaits_handle) : add(call, 0, 0, -1);
    if (entry != nullptr) store(entry->handle, handle);
    return entry;
}

// Only just before a collective: NCCL refuses these questions until the communicator is ready.
void ask_for_place(Communicator& entry, const Call& call) {
    using Question = int (*)(Word, int*);
    const auto count = reinterpret_cast<Question>(function_beside(call.target(), "ncclCommCount"));
    const auto rank = reinterpret_cast<Question>(function_beside(call.target(), "ncclCommUserRank"));
    if (count != nullptr && rank != nullptr && count(entry.handle, &entry.size) == 0) rank(entry.handle, &entry.rank);
}

// An abort lets the waiting kernels end, which must not count as their collectives finishing.
void abandon_collectives(const Communicator& owner) {
    for (record::Collective& entry : job().collectives) {
        if (load(entry.position) == 0 || entry.communicator != owner.serial) continue;
        if (load(entry.ticket) > load(the_record().streams[entry.stream].completed)) store(entry.ticket, 0);
    }
}

void leave(Call& call, Membership state) {
    Communicator* entry = find(call.argument(0));
    if (entry != nullptr) store(entry->handle, 0);  // before its address can be used again
    if (entry != nullptr && state == Membership::aborted) {
        abandon_collectives(*entry);
        if (entry->state != Membership::failed) store(entry->state, state);
    }
    forward_to_nccl(call);
    if (entry != nullptr && call.status() == 0 && entry->state <= Membership::open) store(entry->state, state);
}

}  // namespace

Communicator* communicator_in_use(Word handle, const Call& call) {
    Communicator* entry = find(handle);
    if (entry == nullptr && handle != 0) entry = adopt(handle, call);
    if (entry == nullptr || load(entry->state) > Membership::open) return entry;
    if (entry->size == 0 && entry->id != 0 && entry->enqueued == 0) ask_for_place(*entry, call);
    store(entry->state, Membership::open);
    return entry;
}

void note_joins_finished() {
    for (Communicator& entry : job().communicators) {
        if (load(entry.serial) == 0) break;
        if (load(entry.state) == Membership::joining && load(entry.handle) != 0) store(entry.state, Membership::open);
    }
}

void on_init_rank(Call& call) {
    // The id is a structure passed by value: on the stack for x86-64, and by address for aarch64.
#if defined(__x86_64__)
    UniqueId id;
    for (std::size_t word = 0; word < id.size(); ++word) id[word] = call.argument(argument_registers + word);
    const int rank = call.argument<int>(2);
#else
    const UniqueId id = *call.argument<const UniqueId*>(2);
    const int rank = call.argument<int>(3);
#endif
    create(call, call.argument<const Word*>(0), hash_bytes(id.data(), sizeof id), call.argument<int>(1), rank);
}

void on_init_scalable(Call& call) {
    const auto* ids = call.argument<const UniqueId*>(4);
    const Word id = ids != nullptr && call.argument<int>(3) > 0 ? hash_bytes(ids, sizeof *ids) : 0;
    create(call, call.argument<const Word*>(0), id, call.argument<int>(1), call.argument<int>(2));
}

void on_init_all(Call& call) {
    forward_to_nccl(call);
    if (call.status() != 0 || call.argument(0) == 0) return;
    const int size = call.argument<int>(1);
    const auto* devices = call.argument<const int*>(2);
    const std::array<std::int64_t, 2> key{the_record().header.pid, monotonic_microseconds()};
    for (int rank = 0; rank < size; ++rank) {
        Communicator* entry = add(call, hash_bytes(key.data(), sizeof key), size, rank);
        if (entry != nullptr) entry->device = static_cast<std::int8_t>(devices != nullptr ? devices[rank] : rank);
        note_outcome(entry, call, call.argument<const Word*>(0) + rank);
    }
}

void on_split(Call& call) {
    const int colour = call.argument<int>(1);
    const Word id = id_of_part(call.argument(0), static_cast<Word>(colour));
    if (colour < 0) {
        forward_to_nccl(call);  // this rank joins no part
    } else {
        create(call, call.argument<const Word*>(3), id, 0, -1);
    }
}

void on_shrink(Call& call) { create(call, call.argument<const Word*>(3), id_of_part(call.argument(0), 0), 0, -1); }

// A communicator's failure comes as the answer of a call that succeeds.
void on_get_async_error(Call& call) {
    forward_to_nccl(call);
    const auto* answer = call.argument<const int*>(1);
    if (call.status() != 0 || answer == nullptr || *answer == nccl_in_progress || is_inside_nccl()) return;
    Communicator* entry = find(call.argument(0));
    if (entry == nullptr || load(entry->state) > Membership::open) return;
    store(entry->state, *answer == 0 ? Membership::open : Membership::failed);
    if (*answer == 0) return;
    abandon_collectives(*entry);
    Call failed = call;
    failed.set_result(static_cast<Word>(*answer));
    record_failure(failed);
}

void on_abort(Call& call) { leave(call, Membership::aborted); }
void on_destroy(Call& call) { leave(call, Membership::closed); }

}  // namespace cudiag::shim

#include "nccl/exchange.hpp"

#include <set>

#include "driver_client.hpp"

namespace sim::nccl {
namespace {

// A rank that starts a collective knows that all have finished the last but one, so two parcels serve in turn.
constexpr std::uint64_t turns = 2;

std::uint64_t bit_of(int rank) { return std::uint64_t{1} << rank; }

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

bool comes_from_root(Kind kind) { return kind == Kind::broadcast || kind == Kind::scatter; }
bool goes_to_root(Kind kind) { return kind == Kind::reduce || kind == Kind::gather; }

bool has_part_for_each_rank(Kind kind) {
    return kind == Kind::reduce_scatter || kind == Kind::all_to_all || kind == Kind::scatter;
}

}  // namespace

const Backdoor& backdoor() {
    static const Backdoor* const found = private_driver_function<decltype(&simBackdoor)>("simBackdoor")();
    return *found;
}

struct Exchange::Parcel {
    std::array<std::size_t, 3> signature;
    std::size_t size;  // 0 if there was too much
    bool is_trusted;
    std::array<std::byte, 32 << 20> data;  // room for a bucket of PyTorch's gradients

    void pack(const void* source, std::size_t bytes) {
        const std::byte* contents = bytes <= data.size() ? backdoor().bytes(address_of(source), bytes) : nullptr;
        size = contents != nullptr ? bytes : 0;
        is_trusted = size != 0 && backdoor().is_trusted(address_of(source), size);
        std::copy_n(contents, size, data.begin());
    }

    void unpack(std::size_t offset, std::uintptr_t target, std::size_t bytes) const {
        std::byte* contents = offset + bytes <= size ? backdoor().bytes(target, bytes) : nullptr;
        if (contents != nullptr) std::copy_n(data.data() + offset, bytes, contents);
        backdoor().set_trust(target, bytes, contents != nullptr && is_trusted);
    }
};

struct Exchange::Desk {
    std::atomic<std::uint64_t> collectives;
    std::atomic<std::uint64_t> sent[most_ranks], received[most_ranks];
};

// The desks, then each rank's parcels: those for collectives, and one for each peer.
std::size_t Exchange::shared_bytes(int size) {
    const auto ranks = static_cast<std::size_t>(size);
    return ranks * (sizeof(Desk) + (turns + ranks) * sizeof(Parcel));
}

Exchange::Desk& Exchange::desk(int rank) const { return reinterpret_cast<Desk*>(shared_.get())[rank]; }

Exchange::Parcel& Exchange::parcel(int rank, std::uint64_t index) const {
    const std::uint64_t first = static_cast<std::uint64_t>(rank) * (turns + static_cast<std::uint64_t>(size_));
    return reinterpret_cast<Parcel*>(&desk(size_))[first + index];
}

// Collectives keep their order, and so do the transfers in one direction with one peer.
bool Exchange::advance(std::span<Step> steps) {
    std::set<std::pair<Kind, int>> blocked;
    std::uint64_t awaited = 0;
    for (Step& step : steps) {
        const Task& task = step.task;
        const auto lane = task.is_transfer() ? std::pair(task.kind, task.peer) : std::pair(Kind::all_reduce, 0);
        if (step.is_done || blocked.contains(lane)) continue;
        const std::uint64_t peers = task.is_transfer() ? advance_transfer(step) : advance_collective(step);
        step.is_done = peers == 0;
        awaited |= peers;
        if (!step.is_done) blocked.insert(lane);
    }
    awaited_ = awaited;
    return awaited == 0;
}

// Gives the ranks that it waits for. One that called something else is waited for for ever.
std::uint64_t Exchange::advance_collective(Step& step) {
    const Task& task = step.task;
    const std::array signature{static_cast<std::size_t>(task.kind), task.bytes(), static_cast<std::size_t>(task.peer)};
    if (step.number == 0) {
        step.number = desk(rank_).collectives + 1;
        Parcel& own = parcel(rank_, step.number % turns);
        const std::size_t parts = has_part_for_each_rank(task.kind) ? static_cast<std::size_t>(size_) : 1;
        own.signature = signature;
        if (!comes_from_root(task.kind) || rank_ == task.peer) own.pack(task.source, parts * task.bytes());
        desk(rank_).collectives = step.number;
    }
    std::uint64_t awaited = 0;
    for (int rank = 0; rank < size_; ++rank) {
        if (desk(rank).collectives < step.number || parcel(rank, step.number % turns).signature != signature)
            awaited |= bit_of(rank);
    }
    if (awaited == 0 && (!goes_to_root(task.kind) || rank_ == task.peer)) deliver(task, step.number % turns);
    return awaited;
}

void Exchange::deliver(const Task& task, std::uint64_t turn) const {
    const std::size_t bytes = task.bytes();
    const std::size_t offset = has_part_for_each_rank(task.kind) ? static_cast<std::size_t>(rank_) * bytes : 0;
    const std::uintptr_t target = address_of(task.target);
    if (comes_from_root(task.kind)) {
        parcel(task.peer, turn).unpack(offset, target, bytes);
    } else if (!task.reduces()) {
        for (int rank = 0; rank < size_; ++rank)
            parcel(rank, turn).unpack(offset, target + static_cast<std::size_t>(rank) * bytes, bytes);
    } else {
        std::byte* contents = backdoor().bytes(target, bytes);
        std::vector<const std::byte*> sources;
        bool is_trusted = true;
        for (int rank = 0; rank < size_; ++rank) {
            const Parcel& theirs = parcel(rank, turn);
            if (theirs.size != 0) sources.push_back(theirs.data.data() + offset);
            is_trusted = is_trusted && theirs.is_trusted;
        }
        const bool is_reduced = contents != nullptr && !sources.empty() && reduce(task, sources, contents);
        backdoor().set_trust(target, bytes, is_reduced && is_trusted);
    }
}

// A send ends only once it has been received.
std::uint64_t Exchange::advance_transfer(Step& step) {
    const Task& task = step.task;
    const bool is_send = task.kind == Kind::send;
    const auto [sender, receiver] = is_send ? std::pair(rank_, task.peer) : std::pair(task.peer, rank_);
    Parcel& between = parcel(sender, turns + static_cast<std::uint64_t>(receiver));
    std::atomic<std::uint64_t>& sent = desk(sender).sent[receiver];
    std::atomic<std::uint64_t>& received = desk(receiver).received[sender];
    if (is_send) {
        if (step.number == 0) {
            between.pack(task.source, task.bytes());
            step.number = ++sent;
        }
        return received >= step.number ? 0 : bit_of(task.peer);
    }
    if (sent == received) return bit_of(task.peer);
    between.unpack(0, address_of(task.target), task.bytes());
    ++received;
    return 0;
}

}  // namespace sim::nccl

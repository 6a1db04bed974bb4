// How the ranks' kernels pass data, in memory that all of them map. These steps run under the driver's lock.
#pragma once

#include <atomic>
#include <memory>

#include "backdoor.hpp"
#include "nccl/task.hpp"

namespace sim::nccl {

constexpr int most_ranks = 64;

const Backdoor& backdoor();

// A task in a running kernel.
struct Step {
    Task task;
    std::uint64_t number = 0;  // among its like, once it has begun
    bool is_done = false;
};

class Exchange {
public:
    // Most of them are never touched.
    static std::size_t shared_bytes(int size);

    Exchange(std::shared_ptr<std::byte> shared, int size, int rank)
        : shared_(std::move(shared)), size_(size), rank_(rank) {}

    // Does what can be done of one kernel's steps without waiting. True once all are done.
    bool advance(std::span<Step> steps);

    // At the last advance().
    bool waited_for(int peer) const { return (awaited_ >> peer & 1) != 0; }

private:
    struct Parcel;
    struct Desk;

    Desk& desk(int rank) const;
    Parcel& parcel(int rank, std::uint64_t index) const;
    std::uint64_t advance_collective(Step& step);
    std::uint64_t advance_transfer(Step& step);
    void deliver(const Task& task, std::uint64_t turn) const;

    std::shared_ptr<std::byte> shared_;
    int size_, rank_;
    std::atomic<std::uint64_t> awaited_ = 0;
};

}  // namespace sim::nccl

// A communicator's kernels. Each runs until its peers' have met it, and they run in order, whatever their streams.
#pragma once

#include <mutex>

#include "nccl/exchange.hpp"
#include "nccl/kernels.hpp"

namespace sim::nccl {

// Its kernels keep it alive.
class Queue : public std::enable_shared_from_this<Queue> {
public:
    Queue(std::shared_ptr<std::byte> shared, int size, int rank, Kernels kernels)
        : exchange_(std::move(shared), size, rank), kernels_(std::move(kernels)) {}

    // One kernel for all of them.
    bool launch(const std::vector<Task>& tasks, StreamName stream);

    void abort() { is_aborted_ = true; }

    std::uint64_t launched() const { return launched_; }
    bool is_busy() const { return ended_ < launched_; }
    bool is_in_graph() const { return is_in_graph_; }
    bool waits_for(int peer) const { return exchange_.waited_for(peer); }

private:
    struct Work;
    bool advance(Work& work);
    void end(Work& work);

    Exchange exchange_;
    Kernels kernels_;
    std::mutex launching_;
    std::atomic<std::uint64_t> launched_ = 0, ended_ = 0;
    std::atomic<bool> is_aborted_ = false, is_in_graph_ = false;
    const Work* running_ = nullptr;
};

}  // namespace sim::nccl

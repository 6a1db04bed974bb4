// One rank of a simulated NCCL communicator. Ranks meet in a file that all of them map.
#pragma once

#include <future>
#include <thread>

#include "nccl/queue.hpp"
#include "nccl/result.hpp"

namespace sim::nccl {

class Communicator {
public:
    Communicator(std::string meeting_place, int size, int rank);

    // Lets the waiting kernels go.
    ~Communicator();
    Communicator(const Communicator&) = delete;
    Communicator& operator=(const Communicator&) = delete;

    // On the current context. Returns once all ranks have come.
    Result join();

    Result launch(const std::vector<Task>& tasks, CUstream stream);

    // Null for a negative colour. Returns once all ranks have come.
    Communicator* split(int colour, int key);

    // Returns once its kernels have ended, or cannot.
    void finish() const;

    bool is_gpu_alive() const;

    int size() const { return size_; }
    int rank() const { return rank_; }
    int device() const { return device_; }
    Result async_error() const { return error_; }

private:
    struct Member;
    Member& member(int rank) const;
    Result meet(Kernels kernels);
    Result connect();
    void run_proxy(std::promise<bool> has_started);
    void notice_dead_peers();

    std::string meeting_place_;
    int size_, rank_, device_ = 0;
    CUcontext context_ = nullptr;
    int meeting_ = -1, segment_ = -1;
    Member* members_ = nullptr;
    std::shared_ptr<Queue> queue_;
    std::atomic<Result> error_{success};
    std::atomic<bool> is_closing_{false};
    std::thread proxy_;
};

}  // namespace sim::nccl

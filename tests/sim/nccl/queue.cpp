#include "nccl/queue.hpp"

namespace sim::nccl {

struct Queue::Work {
    std::vector<Step> steps;
    std::uint64_t turn = 0;  // none in a graph
};

bool Queue::launch(const std::vector<Task>& tasks, StreamName stream) {
    const auto work = std::make_shared<Work>();
    for (const Task& task : tasks) work->steps.push_back({task});
    const std::shared_ptr<Queue> self = shared_from_this();
    const std::lock_guard guard(launching_);
    const Waiting waiting{[=] { return self->advance(*work); }, [=] { self->end(*work); }};
    const std::uint64_t argument = backdoor().prepare_waiting_kernel(stream, waiting);
    if (argument != 0) work->turn = launched_ + 1;
    if (!kernels_.launch(tasks.front(), static_cast<CUstream>(stream.handle), argument)) return false;
    if (argument != 0) {
        ++launched_;
    } else {
        backdoor().make_captured_kernel_wait(stream, waiting);
        is_in_graph_ = true;
    }
    return true;
}

bool Queue::advance(Work& work) {
    if (is_aborted_) return true;
    if (running_ == nullptr && work.turn <= ended_ + 1) running_ = &work;
    return running_ == &work && exchange_.advance(work.steps);
}

void Queue::end(Work& work) {
    running_ = nullptr;
    if (work.turn != 0) ++ended_;
    for (Step& step : work.steps) step = {step.task};
}

}  // namespace sim::nccl

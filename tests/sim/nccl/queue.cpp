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
    const std::uint64_t argument =
        backdoor().prepare_waiting_kernel(stream, {[=] { return self->advance(*work); }, [=] { self->end(*work); }});
    if (argument != 0) {
        work->turn = launched_ + 1;
    } else {
        is_in_graph_ = true;
    }
    const bool is_launched = kernels_.launch(tasks.front(), static_cast<CUstream>(stream.handle), argument);
    if (is_launched && argument != 0) ++launched_;
    return is_launched;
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

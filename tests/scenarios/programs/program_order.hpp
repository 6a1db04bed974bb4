// What CUDA promises about the order of one thread's work, kept as the set of launches that each thing comes after. It
// knows nothing of cudiag.
#pragma once

#include <map>
#include <set>
#include <vector>

class ProgramOrder {
public:
    using Queue = std::pair<int, cudaStream_t>;  // a device and a stream
    using Earlier = std::set<std::size_t>;

    void add_blocking(Queue queue) { blocking_.insert(queue); }

    // Its work goes on, and a later stream may get its handle.
    void destroy(Queue queue) {
        blocking_.erase(queue);
        queues_.erase(queue);
    }

    void launch(Queue queue, bool is_culprit) {
        enqueue(queue).insert(launches_.size());
        if (is_culprit) culprit_ = launches_.size();
        launches_.push_back({queue.first, queues_[queue]});
    }

    void record(cudaEvent_t event, Queue queue) { events_[event] = enqueue(queue); }
    void wait(Queue queue, cudaEvent_t event) { join(enqueue(queue), events_[event]); }
    void host_waits(Queue queue) { join(host_, queues_[queue]); }
    void host_waits(cudaEvent_t event) { join(host_, events_[event]); }

    // Whether all other work of its GPU had to end before it, or to begin after it.
    bool is_culprit_alone() const {
        const Launch& culprit = launches_.at(culprit_);
        for (std::size_t index = 0; index < launches_.size(); ++index) {
            const Launch& other = launches_[index];
            if (other.device == culprit.device && culprit.earlier.count(index) == 0 &&
                other.earlier.count(culprit_) == 0)
                return false;
        }
        return true;
    }

private:
    struct Launch {
        int device;
        Earlier earlier;  // and itself
    };

    static void join(Earlier& into, const Earlier& from) { into.insert(from.begin(), from.end()); }

    Earlier& enqueue(Queue queue) {
        const Queue legacy{queue.first, cudaStreamLegacy};
        Earlier& earlier = queues_[queue];
        join(earlier, host_);
        if (blocking_.count(queue) != 0) join(earlier, queues_[legacy]);
        for (const Queue& other : blocking_) {
            if (queue == legacy && other.first == queue.first) join(earlier, queues_[other]);
        }
        return earlier;
    }

    std::map<Queue, Earlier> queues_;
    std::map<cudaEvent_t, Earlier> events_;
    std::set<Queue> blocking_;
    Earlier host_;
    std::vector<Launch> launches_;
    std::size_t culprit_ = 0;
};

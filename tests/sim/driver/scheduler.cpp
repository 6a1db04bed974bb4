#include "driver/scheduler.hpp"

#include <random>
#include <string_view>

#include "driver/host_thread.hpp"

namespace sim {
namespace {

constexpr auto never = Clock::time_point::max();

// Anything longer takes its time by the host's clock too, since programs measure it against their deadlines.
constexpr std::chrono::microseconds longest_skipped(999);

Clock::duration skipped;  // how far the GPUs' clock is ahead of the host's
Clock::time_point last_end, last_submission;

Clock::time_point now() { return Clock::now() + skipped; }

// With CUDA_SIM_SHUFFLE=SEED, streams advance in random order and by random amounts, also between waits.
std::minstd_rand* randomness() {
    static std::minstd_rand* const random =
        setting("SHUFFLE").empty() ? nullptr : new std::minstd_rand(std::stoul(setting("SHUFFLE")));
    return random;
}

// True once in `cases`, and never without that setting.
bool by_chance(unsigned cases) { return randomness() != nullptr && (*randomness())() % cases == 0; }

Clock::duration varied(Clock::duration duration) {
    if (randomness() == nullptr || duration * 4 > longest_skipped) return duration;
    return duration * static_cast<int>((*randomness())() % 32) / 8;
}

// Operations are finished in the order of their ends, so the last of those that this one waits for ended at last_end.
bool start_next(Stream& stream) {
    const Operation& next = stream.queue.front();
    if (!std::ranges::all_of(next.after, is_reached)) return false;
    stream.is_running = true;
    stream.started_at = std::max(last_end, next.enqueued);
    stream.ends_at = stream.started_at + varied(next.duration);
    return true;
}

Clock::time_point end_of_next(Stream& stream, Clock::time_point time) {
    if (!stream.is_running && !start_next(stream)) return never;
    const Operation& next = stream.queue.front();
    if (!next.may_finish || stream.ends_at > time) return stream.ends_at;
    const auto gives_up_at = next.patience != Clock::duration() ? stream.started_at + next.patience : never;
    // Nobody saw when it was released. All that has been queued so far is taken to have waited for it.
    if (next.may_finish()) return std::min(std::max(stream.ends_at, last_submission), gives_up_at);
    if (gives_up_at <= time) return gives_up_at;
    stream.ends_at = time;
    return never;
}

void finish_next(Stream& stream, Clock::time_point end) {
    last_end = std::max(last_end, end);
    Context& context = *stream.context;
    const std::function<Fault()> run = std::move(stream.queue.front().run);
    stream.queue.pop_front();
    stream.is_running = false;
    ++stream.finished;
    if (stream.queue.empty())
        std::erase_if(machine().busy_streams, [&](const StreamPointer& busy) { return busy.get() == &stream; });
    if (Fault fault = run ? run() : Fault{}; fault.status != CUDA_SUCCESS) kill(context, std::move(fault));
}

// Returns when the next operation will end.
Clock::time_point run_until(Clock::time_point time) {
    while (!by_chance(16)) {
        Stream* chosen = nullptr;
        Clock::time_point chosen_end = never;
        for (const StreamPointer& stream : machine().busy_streams) {
            const auto end = end_of_next(*stream, time);
            const bool are_both_due = std::max(end, chosen_end) <= time;
            if ((end < chosen_end) == (are_both_due && by_chance(2))) continue;
            chosen = stream.get();
            chosen_end = end;
        }
        if (chosen == nullptr || chosen_end > time) return chosen_end;
        finish_next(*chosen, chosen_end);
    }
    return time;
}

bool may_skip() {
    return std::ranges::none_of(machine().busy_streams, [](const StreamPointer& stream) {
        const Operation& next = stream->queue.front();
        return stream->is_running && std::max(next.duration, next.patience) > longest_skipped;
    });
}

bool has_one_queue() {
    static const char* const connections = std::getenv("CUDA_DEVICE_MAX_CONNECTIONS");
    static const bool is_one = connections != nullptr && std::string_view(connections) == "1";
    return is_one;
}

void join_shared_queue(const StreamPointer& stream, Operation& operation) {
    std::vector<Point>& barrier = stream->context->queue_barrier;
    std::erase_if(barrier, is_reached);
    const std::vector<Point> earlier = barrier;
    const auto hold_for = [&](const Point& point) {
        const auto held = std::ranges::find(barrier, point.stream, &Point::stream);
        if (held == barrier.end()) {
            barrier.push_back(point);
        } else {
            held->position = std::max(held->position, point.position);
        }
    };
    if (operation.holds_queue) {
        hold_for(end_of(stream));
        std::ranges::for_each(operation.after, hold_for);
    }
    operation.after.insert(operation.after.end(), earlier.begin(), earlier.end());
}

}  // namespace

void submit(const StreamPointer& stream, Operation&& operation) {
    if (has_one_queue()) join_shared_queue(stream, operation);
    if (operation.is_awaited_outside) {
        stream->awaited_outside = stream->enqueued + 1;
        wake_host_thread();
    }
    operation.enqueued = last_submission = now();
    if (stream->queue.empty()) machine().busy_streams.insert(stream);
    stream->queue.push_back(std::move(operation));
    ++stream->enqueued;
}

void shuffle() {
    if (randomness() == nullptr) return;
    if (by_chance(24)) run_ahead([] { return by_chance(6); });
    if (by_chance(8)) let_other_threads_run();
}

void run_due_work() { run_until(now()); }

void run_ahead(const std::function<bool()>& is_enough) {
    auto time = now();
    for (auto next = run_until(time); next != never && !is_enough() && may_skip(); next = run_until(time)) time = next;
    skipped += std::max(time - now(), Clock::duration());
}

void let_other_threads_run() {
    machine().lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    machine().lock.lock();
}

Clock::time_point latest_end() { return last_end; }

void drop_work(Context& context) {
    std::erase_if(machine().busy_streams, [&](const StreamPointer& stream) {
        if (stream->context != &context) return false;
        stream->queue.clear();
        stream->is_running = false;
        stream->finished = stream->enqueued;
        return true;
    });
}

void kill(Context& context, Fault fault) {
    context.fault = std::move(fault);
    drop_work(context);
}

}  // namespace sim

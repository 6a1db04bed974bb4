#include "driver/host_thread.hpp"

#include <atomic>
#include <condition_variable>
#include <csignal>

#include "driver/scheduler.hpp"

namespace sim {
namespace {

auto& wake = *new std::condition_variable;
auto& functions = *new std::deque<std::function<void()>>;

bool is_any_awaited() {
    return std::ranges::any_of(machine().busy_streams,
                               [](const StreamPointer& stream) { return stream->awaited_outside > stream->finished; });
}

void serve() {
    // Long enough that a busy program's own calls stay the only moments at which a fault is noticed.
    constexpr std::chrono::milliseconds idle_after(50), idle_step(1);
    std::unique_lock guard(machine().lock);
    for (std::uint64_t idle_since_call = 0;;) {
        wake.wait(guard, [] { return !functions.empty() || is_any_awaited(); });
        const std::uint64_t calls = machine().calls;
        if (wake.wait_for(guard, calls == idle_since_call ? idle_step : idle_after,
                          [] { return !functions.empty(); })) {
            const std::function<void()> function = std::move(functions.front());
            functions.pop_front();
            guard.unlock();
            function();
            guard.lock();
        } else if (machine().calls == calls) {
            idle_since_call = calls;
            run_due_work();
        }
    }
}

}  // namespace

void wake_host_thread() {
    wake.notify_one();
    if (machine().host_function_thread != std::thread::id()) return;
    // The program's signals are for its own threads.
    sigset_t all, before;
    sigfillset(&all);
    for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, crash);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread thread(serve);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    machine().host_function_thread = thread.get_id();
    thread.detach();
}

void run_on_host_thread(std::function<void()> function) {
    functions.push_back(std::move(function));
    wake_host_thread();
}

Operation host_operation(std::function<void()> function) {
    auto has_returned = [function = std::move(function), is_done = std::shared_ptr<std::atomic<bool>>()]() mutable {
        if (is_done == nullptr) {
            is_done = std::make_shared<std::atomic<bool>>();
            run_on_host_thread([function, is_done] {
                function();
                *is_done = true;
            });
        }
        return is_done->load();
    };
    return {.may_finish = std::move(has_returned), .is_awaited_outside = true};
}

}  // namespace sim

#include "base/support.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

namespace cudiag::shim {
namespace {
thread_local std::uint32_t cached_thread_id;
}

// Yielding at once would give the core away for a whole time slice, where a holder needs microseconds.
[[gnu::cold, gnu::noinline]] void SpinLock::wait_until_free() const {
    constexpr std::int64_t spin_microseconds = 20;
    const std::int64_t start = monotonic_microseconds();
    while (held_in_.load(std::memory_order_relaxed) == process_generation) {
        if (monotonic_microseconds() - start > spin_microseconds) sched_yield();
    }
}

void sleep_microseconds(long microseconds) {
    const timespec pause{microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
    syscall(SYS_nanosleep, &pause, nullptr);
}

std::int64_t monotonic_microseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
}

std::uint32_t thread_id() {
    if (cached_thread_id == 0) [[unlikely]]
        cached_thread_id = static_cast<std::uint32_t>(syscall(SYS_gettid));
    return cached_thread_id;
}

void begin_next_generation() {
    ++process_generation;
    cached_thread_id = 0;
}

}  // namespace cudiag::shim

// The library's templates name these on paths that the shim never takes. Its own definitions would link in its
// exception support, whose constructors allocate memory in every process.
void std::__throw_out_of_range_fmt(const char*, ...) { std::abort(); }  // NOLINT: the library's names
void std::__throw_system_error(int) { std::abort(); }                   // NOLINT

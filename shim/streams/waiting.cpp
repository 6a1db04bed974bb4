#include "streams/waiting.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/settings.hpp"
#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "streams/capture_gate.hpp"
#include "streams/order.hpp"

namespace cudiag::shim {
namespace {

static_assert(not_during_capture == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

constexpr std::int64_t share_of_time = 16;

// When the allowance will be whole again.
std::int64_t allowance_full_at;
SpinLock allowance_lock;

void spend_allowance(std::int64_t microseconds) {
    const std::lock_guard guard(allowance_lock);
    const std::int64_t began = monotonic_microseconds() - microseconds;
    store(allowance_full_at, std::max(allowance_full_at, began) + microseconds * share_of_time);
}

// Runs `action(driver)` unless that could disturb a capture. The gate covers the captures that the hooks
// saw begin; the other two measures cover any that they did not.
template <typename Action>
int without_disturbing_captures(Word handle, Action action) {
    const DriverApi* driver = driver_api();
    const CaptureGate gate;
    if (driver == nullptr || !gate.is_open()) return not_during_capture;
    const RelaxedCaptureMode relaxed(*driver);
    int capture = CU_STREAM_CAPTURE_STATUS_NONE;
    int status = driver->is_capturing(handle, &capture);
    if (status == 0) status = capture == CU_STREAM_CAPTURE_STATUS_NONE ? action(*driver) : not_during_capture;
    // The driver prints a failed assertion's text when the host synchronizes. A dead context does not block.
    if (is_sticky(status)) driver->synchronize_stream(handle);
    discard_driver_log();
    return is_capture_error(status) ? not_during_capture : status;
}

template <typename Poll>
int repeat_for(std::int64_t microseconds, Poll poll) {
    constexpr std::int64_t spin_microseconds = 500;
    constexpr std::int64_t longest_pause = 1000;
    const std::int64_t start = monotonic_microseconds();
    for (;;) {
        const int status = poll();
        if (status != status::not_ready || microseconds <= 0) return status;
        const std::int64_t waited = monotonic_microseconds() - start;
        if (waited >= microseconds) {
            spend_allowance(microseconds);
            last_wait.begin(start / 1000);
            last_wait.left_ms = monotonic_milliseconds();
            return status;
        }
        if (waited > spin_microseconds) sleep_microseconds(std::min(waited / 16, longest_pause));
    }
}

int poll_and_note(record::Stream& stream, Word handle) {
    const Word enqueued = load(stream.enqueued);
    const int status = poll_stream(handle);
    if (status == 0) note_completed(stream, enqueued);
    if (status == status::not_ready) read_marker(stream);
    return status;
}

// A stream that is destroyed, or another thread's default stream, cannot be asked. Its markers or its own thread
// tell when it is done, and this thread's stream whether the context has died.
int poll_other(record::Stream& other, Word own_handle) {
    const std::unique_lock guard(state_of(other).handle_lock, std::try_to_lock);
    const bool is_within_reach = guard.owns_lock() && load(other.destroyed) == 0 &&
                                 (load(other.thread) == 0 || load(other.thread) == thread_id());
    if (is_within_reach) return poll_and_note(other, load(other.handle));
    const int status = poll_stream(own_handle);
    return status == 0 ? status::not_ready : status;
}

}  // namespace

[[gnu::noinline]] int poll_stream(Word handle) {
    return without_disturbing_captures(handle, [&](const DriverApi& driver) { return driver.query_stream(handle); });
}

int wait_for_own(record::Stream& stream, Word handle, std::int64_t microseconds) {
    return repeat_for(microseconds, [&] { return poll_and_note(stream, handle); });
}

int wait_for_other(record::Stream& other, Word own_handle, std::int64_t microseconds) {
    const Word last_launch = load(other.last_launch);
    return repeat_for(microseconds, [&] {
        const int status = poll_other(other, own_handle);
        read_marker(other);
        return status == status::not_ready && load(other.completed) >= last_launch ? 0 : status;
    });
}

std::int64_t patience_microseconds() {
    const std::int64_t spent =
        std::max<std::int64_t>(load(allowance_full_at) - monotonic_microseconds(), 0) / share_of_time;
    return std::max<std::int64_t>(settings().deadline_microseconds - spent / 2, 0);
}

record::Lapses scan_values_now(const Values& values, Word handle, record::Ref& scan) {
    const Word size = std::min(values.span(), settings().scan_bytes);
    // Pageable, because pinning memory waits for the kernels of other streams.
    auto* bytes = static_cast<std::byte*>(std::malloc(size));
    const auto copy = [&](const DriverApi& driver) {
        return driver.copy_to_host(bytes, values.address, size, handle);  // returns when it is done
    };
    const bool is_copied = bytes != nullptr && without_disturbing_captures(handle, copy) == 0;
    ValueScanner scanner(values);
    if (is_copied) scanner.read({bytes, size});
    std::free(bytes);
    scan = scanner.record();
    if (!is_copied) return record::lapse::values_unread;
    return scanner.is_done() ? 0 : record::lapse::values_scanned_in_part;
}

}  // namespace cudiag::shim

#include "launches/launches.hpp"

#include <utility>

#include "devices/devices.hpp"
#include "driver/kernels.hpp"
#include "launches/tracked_launch.hpp"
#include "streams/program_wait.hpp"

namespace cudiag::shim {
namespace {

struct ThreadState {
    Word launches_handled;
    Word kernel_above;  // what the runtime is launching, should the driver's handle have no name
    bool is_tracked_above;
};
thread_local ThreadState thread_state;

// By library: whether its launches have been seen again at a lower layer, where they are then handled.
std::array<bool, 8> is_seen_beneath;

// One stretch of code, which the program's own work between launches evicts less of. What is rare is `noinline`.
[[gnu::flatten, gnu::noinline]] void launch_in_driver(Call& call, const LaunchRequest& request, Ref name) {
    TrackedLaunch tracked(call, request, name);
    tracked.before_call();
    call.forward();
    tracked.after_call();
}

// Whether a copy blocks depends on its memory.
[[gnu::noinline]] void copy_in_driver(Call& call, const LaunchRequest& request) {
    TrackedLaunch tracked(call, request, record_name(*request.work));
    tracked.before_call();
    {
        const ProgramWait wait(call, Waits::perhaps, tracked.stream());
        call.forward();
    }
    tracked.after_call();
}

// True if a lower layer handled a launch meanwhile.
bool forward_from_above(Call& call, const LaunchRequest& request) {
    const Word before = thread_state.launches_handled;
    const Word outer = std::exchange(thread_state.kernel_above, request.kernel);
    call.forward();
    thread_state.kernel_above = outer;
    return thread_state.launches_handled != before;
}

// Finds the kernel, and notes what the call is about in case it fails.
void identify(Call& call, LaunchRequest& request) {
    if (request.kind == record::Work::kernel) {
        if (request.kernel != 0) request.work = find_kernel(request.kernel, call.library());
        if (request.work == nullptr && thread_state.kernel_above != 0)
            request.work = find_kernel(thread_state.kernel_above, Library::runtime);
        attribute_to_kernel(call.facts(), request.work);
    }
    if (call.library() == Library::driver) call.facts().driver_kernel = request.kernel;
    call.facts().shape = request.shape;
    call.facts().stream = request.stream;
    call.facts().is_launch = uses_cuda_codes(call.library());
}

[[gnu::cold, gnu::noinline]] void track_afterwards(Call& call, LaunchRequest& request) {
    identify(call, request);
    if (call.status() == 0) TrackedLaunch(call, request, call.facts().kernel).after_call();
}

// Where launches have been seen again at a lower layer, this one need not know them unless something is amiss.
void pass_launch_down(Call& call, LaunchRequest& request) {
    if (!forward_from_above(call, request) || call.status() != 0) track_afterwards(call, request);
}

[[gnu::noinline]] void launch_above_driver(Call& call, const LaunchRequest& request, Ref name) {
    record_devices();
    TrackedLaunch tracked(call, request, name);
    tracked.before_call();
    const bool outer = std::exchange(thread_state.is_tracked_above, true);
    const bool is_handled_beneath = forward_from_above(call, request);
    thread_state.is_tracked_above = outer;
    if (is_handled_beneath) {
        tracked.withdraw();
        store(is_seen_beneath[static_cast<std::size_t>(call.library())], true);
    } else {
        tracked.after_call();
    }
}

}  // namespace

void on_untracked_work(Call& call) {
    if (call.forward()) note_work_succeeded();
}

[[gnu::flatten]] void launch(Call& call, LaunchRequest&& request) {
    if (request.kind == record::Work::copy) {
        if (has_fault() || thread_state.is_tracked_above) {
            on_untracked_work(call);
        } else {
            copy_in_driver(call, request);
        }
        return;
    }
    if (load(is_seen_beneath[static_cast<std::size_t>(call.library())]) && !has_fault()) {
        pass_launch_down(call, request);
    } else {
        identify(call, request);
        if (has_fault()) {
            call.forward();
        } else if (call.library() == Library::driver) {
            launch_in_driver(call, request, call.facts().kernel);
        } else {
            launch_above_driver(call, request, call.facts().kernel);
        }
    }
    ++thread_state.launches_handled;
}

void reset_launches_after_fork() { TrackedLaunch::reset_after_fork(); }

}  // namespace cudiag::shim

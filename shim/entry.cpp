// libcudiag.so runs inside a program that is somebody's work. All code in shim/ keeps these rules:
//
// 1. A healthy program cannot tell that it is here: results, output, errno, dlerror(), the last CUDA
//    error and the exit status are the same, and no file is left. It never initialises CUDA or makes a context.
// 2. Its own CUDA calls go to the driver, never while a graph is being captured.
// 3. It takes no GIL and throws nothing. If it cannot work, it says so once and only passes calls on.
//    What needs the GIL is left to the companion, which the interpreter runs when it is ready to.
// 4. It exports the hooks alone and needs only glibc at load.
// 5. Its memory is bounded, and its state is never destroyed: hooks fire during teardown.
// 6. It records and does not judge. `cudiag` decides, in another process, what a record means.

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "base/settings.hpp"
#include "companion/visits.hpp"
#include "devices/devices.hpp"
#include "failures/failures.hpp"
#include "failures/loader_failures.hpp"
#include "failures/sequel.hpp"
#include "hooks/bindings.hpp"
#include "launches/launches.hpp"
#include "loader/libc.hpp"
#include "process/ending.hpp"
#include "process/interruption.hpp"
#include "process/living_on.hpp"
#include "process/opening.hpp"
#include "stacks/native_stack.hpp"
#include "streams/capture_gate.hpp"
#include "streams/markers.hpp"
#include "streams/staged_values.hpp"
#include "streams/streams.hpp"

namespace cudiag::shim {
namespace {

// Each library's "not initialised", for a hook with nothing behind it.
Word status_without_target(const Function& function) {
    if (!function.returns_status) return 0;
    return uses_cuda_codes(function.library) || function.library == Library::nccl ? 3 : 1;
}

// Programs register their kernels at start, whether or not they will use a GPU.
bool is_set_up_only(const Route& route) { return !route.returns_status; }

[[gnu::cold, gnu::noinline]] void after_failure(const Call& call, Word binding) {
    if (record_failure(call)) set_reports_success(binding, true);
}

[[gnu::cold, gnu::noinline]] void after_awaited_success(const Call& call, Word binding) {
    const Word failures = load(the_record().header.failure_count);
    if (note_success(call.function().name(), std::array{call.argument(0), call.argument(1)})) return;
    set_reports_success(binding, false);
    if (load(the_record().header.failure_count) != failures) set_reports_success(binding, true);  // another thread's
}

void start_afresh_in_child() {
    begin_next_generation();
    reset_record_after_fork();
    reset_devices_after_fork();
    reset_modules_after_fork();
    reset_streams_after_fork();
    reset_capture_gate_after_fork();
    reset_launches_after_fork();
    reset_pages_after_fork();
    reset_staged_values_after_fork();
    reset_failures_after_fork();
    reset_ending_after_fork();
    reset_companion_after_fork();
    reset_living_on_after_fork();
    reset_interruption_after_fork();
}

void on_program_exit(int code, void*) {
    if ((code & 0xff) != 0) look_past_layer_ahead();
    finish_record(record::Ending::exited, code & 0xff);
}

[[noreturn]] void leave(int code) {
    finish_record(record::Ending::exited, code & 0xff);
    real_exit.get()(code);
    __builtin_unreachable();
}

[[gnu::constructor]] void start() {
    const KeepErrno keep_errno;
    settings();
    real_exit.get();  // found now, because _exit() must be safe in a signal handler
    // Registered before main(), so it runs after the program's own handlers and destructors.
    on_exit(on_program_exit, nullptr);
    pthread_atfork(nullptr, nullptr, start_afresh_in_child);
}

}  // namespace

extern "C" Word cudiag_dispatch(const Frame* frame) {
    const Route& route = route_of(frame->binding);
    void* target = target_of(frame->binding, frame->return_address);
    if (target == nullptr) {
        if (route.function->returns_status) record_absent_function(route.function->name(), frame->return_address);
        return status_without_target(*route.function);
    }

    Call call(*frame, route, target);
    const bool recording = is_set_up_only(route) || open_record() != nullptr;
    if (recording && route.handler != nullptr) {
        route.handler(call);
    } else {
        call.forward();
    }
    if (route.returns_status && call.status() != 0) {
        after_failure(call, frame->binding);
    } else if (reports_success(frame->binding) && recording) {
        after_awaited_success(call, frame->binding);
    }
    return call.finish();
}

extern "C" Word cudiag_direct_call_failed(const Frame* frame, Word result) {
    Call call(*frame, route_of(frame->binding), target_of(frame->binding, frame->return_address));
    call.set_result(result);
    after_failure(call, frame->binding);
    return call.finish();
}

extern "C" [[gnu::visibility("default")]] void _exit(int code) { leave(code); }           // NOLINT: libc's name
extern "C" [[gnu::visibility("default")]] void _Exit(int code) noexcept { leave(code); }  // NOLINT: libc's name

}  // namespace cudiag::shim

// The driver's state. One lock guards all of it; a call lets go of it only while it waits.
#pragma once

#include <cuda.h>

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "settings.hpp"

namespace sim {

using Clock = std::chrono::steady_clock;

// Thrown inside the driver; api() turns it into a status and a line in the driver's log.
struct Error {
    CUresult status;
    std::string reason;
};

inline void require(bool condition, CUresult status, const char* reason = "") {
    if (!condition) throw Error{status, reason};
}

[[noreturn]] void not_modelled(const char* what);

// For a result that the caller may not want.
template <typename T, typename Value>
void give(T* result, const Value& value) {
    if (result != nullptr) *result = value;
}

inline std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

struct Capture;
struct Context;
struct Node;
struct Stream;
using StreamPointer = std::shared_ptr<Stream>;

// Reached when the first `position` operations of the stream have finished.
struct Point {
    StreamPointer stream;
    std::uint64_t position = 0;
};

struct Fault {
    CUresult status = CUDA_SUCCESS;
    std::string text;
};

struct Operation {
    std::function<Fault()> run;  // at its end
    Clock::duration duration = {};
    std::function<bool()> may_finish;
    std::vector<Point> after;
    Clock::time_point enqueued;
    Clock::duration patience = {};    // unless zero, it ends after so long, whatever may_finish says
    bool holds_queue = false;         // in a shared hardware queue, nothing passes it while it waits to start
    bool is_awaited_outside = false;  // a thread or a process may wait for it without calling CUDA
};

struct Device {
    Gpu gpu;
    int ordinal = 0;
    std::size_t allocated = 0;
    Context* primary = nullptr;
    int primary_users = 0;
};

// Never freed, so a stale handle is recognised.
struct Context {
    Device* device;
    std::uint64_t id = 0;  // new at each activation; 0 while it is inactive or destroyed
    unsigned flags = 0;
    Fault fault = {};
    StreamPointer legacy;
    std::vector<Point> queue_barrier;  // what the shared hardware queue is waiting for
    std::map<CUlimit, std::size_t> limits;
    std::set<const Context*> peers;
};

inline std::uint64_t new_id() {
    static std::uint64_t last = 0;
    return ++last;
}

struct Stream {
    Context* context;
    bool blocking;  // ordered with the legacy stream
    int priority = 0;
    std::uint64_t id = new_id();
    std::deque<Operation> queue;
    std::uint64_t enqueued = 0;
    std::uint64_t finished = 0;
    std::uint64_t awaited_outside = 0;  // the position of the last such operation
    bool is_running = false;            // the first of its queue has started
    Clock::time_point started_at, ends_at;
    std::shared_ptr<Capture> capture;
    std::vector<Node*> capture_tail;  // what the next captured node depends on
    std::map<CUstreamAttrID, CUstreamAttrValue> attributes;
};

struct Machine {
    std::mutex lock;
    int initialised_by = 0;  // a pid
    CUresult start_status = CUDA_ERROR_NOT_INITIALIZED;
    std::uint64_t calls = 0;
    std::thread::id host_function_thread;
    std::deque<Device> devices;  // the visible ones
    std::map<CUstream, StreamPointer> streams;
    std::set<StreamPointer> busy_streams;
    std::set<std::shared_ptr<Capture>> captures;
};

Machine& machine();

Context& new_context(Device& device);  // inactive

// These throw if the handle is bad, or the context is destroyed.
Device& device_of(CUdevice device);
inline Context& context_of(CUdevice device) { return *device_of(device).primary; }
Context& context_of(CUcontext handle);  // null is the current one
Context& current_context();
Context& healthy_context();  // also throws the context's fault, once the driver has noticed it

inline void require_healthy(const Context& context) {
    require(context.fault.status == CUDA_SUCCESS, context.fault.status);
}

inline CUcontext handle_of(Context* context) { return reinterpret_cast<CUcontext>(context); }

inline void require_initialised() { require(machine().start_status == CUDA_SUCCESS, CUDA_ERROR_NOT_INITIALIZED); }
void log_failure(const char* function, const Error& error);

template <typename Body>
CUresult api(const char* function, Body body) {
    try {
        Machine& state = machine();
        const std::lock_guard guard(state.lock);
        require_initialised();
        require(state.host_function_thread != std::this_thread::get_id(), CUDA_ERROR_NOT_PERMITTED);
        ++state.calls;
        body();
        return CUDA_SUCCESS;
    } catch (const Error& error) {
        log_failure(function, error);
        return error.status;
    }
}

}  // namespace sim

#define API(...) return sim::api(__func__, [&] __VA_ARGS__)

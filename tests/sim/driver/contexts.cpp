// Primary and created contexts, and each thread's stack of them.
#include "driver/blocks.hpp"
#include "driver/captures.hpp"
#include "driver/streams.hpp"
#include "private_calls.hpp"

namespace sim {
namespace {

auto& contexts = *new std::set<const void*>;

thread_local std::array<Context*, 32> context_stack;
thread_local std::size_t context_depth;

// Active or not.
Context& named_context(CUcontext handle) {
    require(handle != nullptr ? contexts.contains(handle) : context_stack[context_depth] != nullptr,
            CUDA_ERROR_INVALID_CONTEXT);
    return handle != nullptr ? *reinterpret_cast<Context*>(handle) : *context_stack[context_depth];
}

void activate(Context& context) {
    const bool is_taken = compute_mode() == exclusive_mode && !context.device->gpu.other_processes().empty();
    require(compute_mode() != prohibited_mode && !is_taken, CUDA_ERROR_DEVICE_UNAVAILABLE);
    if (context.id == 0) context.id = new_id();
}

void tear_down(Context& context) {
    drop_work(context);
    for (const auto& capture : std::set(machine().captures)) {
        if (capture->origin()->context == &context) close_capture(capture);
    }
    std::erase_if(machine().streams, [&](const auto& entry) { return entry.second->context == &context; });
    free_memory_of(context);
    context = {.device = context.device, .legacy = std::make_shared<Stream>(Stream{&context, false})};
}

void push(Context& context) {
    require(context_depth + 1 < context_stack.size(), CUDA_ERROR_INVALID_VALUE);
    context_stack[++context_depth] = &context;
}

void pop() {
    context_stack[context_depth] = nullptr;
    if (context_depth > 0) --context_depth;
}

std::size_t& limit(CUlimit which) {
    constexpr std::array<std::size_t, 7> defaults{1024, 1 << 20, 8 << 20, 2, 2048, 64, 0};
    require(which < defaults.size(), CUDA_ERROR_UNSUPPORTED_LIMIT);
    return healthy_context().limits.try_emplace(which, defaults.at(which)).first->second;
}

}  // namespace

Context& new_context(Device& device) {
    auto* context = new Context{&device};
    context->legacy = std::make_shared<Stream>(Stream{context, false});
    contexts.insert(context);
    return *context;
}

Context& context_of(CUcontext handle) {
    Context& context = named_context(handle);
    require(context.id != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return context;
}

Context& current_context() { return context_of(nullptr); }

Context& healthy_context() {
    Context& context = current_context();
    require_healthy(context);
    return context;
}

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice ordinal) {
    API({
        Device& device = device_of(ordinal);
        activate(*device.primary);
        ++device.primary_users;
        *handle = handle_of(device.primary);
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
    API({
        Device& device = device_of(ordinal);
        require(device.primary_users > 0, CUDA_ERROR_INVALID_CONTEXT);
        if (--device.primary_users == 0) tear_down(*device.primary);
    });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    API({ tear_down(context_of(device)); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    API({
        *flags = context_of(device).flags;
        *active = static_cast<int>(context_of(device).id != 0);
    });
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
    API({
        require(flags <= CU_CTX_FLAGS_MASK, CUDA_ERROR_INVALID_VALUE);
        context_of(device).flags = flags;
    });
}

CUresult cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
    API({
        require(handle != nullptr && flags <= CU_CTX_FLAGS_MASK, CUDA_ERROR_INVALID_VALUE);
        require(parameters == nullptr || parameters->numExecAffinityParams == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
        Context& context = new_context(device_of(device));
        activate(context);
        context.flags = flags;
        push(context);
        *handle = handle_of(&context);
    });
}

CUresult cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam* affinities, int count, unsigned flags,
                        CUdevice device) {
    CUctxCreateParams parameters{affinities, count};
    return cuCtxCreate_v4(handle, &parameters, flags, device);
}

CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device) {
    return cuCtxCreate_v4(handle, nullptr, flags, device);
}

CUresult cuCtxDestroy(CUcontext handle) {
    API({
        require(handle != nullptr, CUDA_ERROR_INVALID_VALUE);
        Context& context = context_of(handle);
        require(&context != context.device->primary, CUDA_ERROR_INVALID_CONTEXT);
        tear_down(context);
        if (context_stack[context_depth] == &context) pop();
    });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
    API({ *handle = handle_of(context_stack[context_depth]); });
}

CUresult simCurrentContext(CurrentContext* current) {
    API({
        const Context* context = context_stack[context_depth];
        *current = {};
        if (context != nullptr) *current = {context->id, context->device->ordinal, context == context->device->primary};
    });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
    API({
        if (handle == nullptr) return pop();
        context_stack[context_depth] = &named_context(handle);
    });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
    API({
        require(handle != nullptr, CUDA_ERROR_INVALID_VALUE);
        push(named_context(handle));
    });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
    API({
        give(handle, handle_of(&named_context(nullptr)));
        pop();
    });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
    API({ *device = named_context(handle).device->ordinal; });
}

CUresult cuCtxGetDevice(CUdevice* device) { return cuCtxGetDevice_v2(device, nullptr); }

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
    API({ *id = context_of(handle).id; });
}

CUresult cuCtxGetFlags(unsigned* flags) {
    API({ *flags = current_context().flags; });
}

CUresult cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
    API({
        context_of(handle);
        *version = 3020;
    });
}

CUresult cuCtxGetLimit(std::size_t* value, CUlimit which) {
    API({ *value = limit(which); });
}

CUresult cuCtxSetLimit(CUlimit which, std::size_t value) {
    API({ limit(which) = value; });
}

CUresult cuCtxSynchronize() {
    API({ synchronize(current_context()); });
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
    API({ synchronize(context_of(handle)); });
}

// The first ABIs, which ctypes and dlsym() reach by the plain names.
#undef cuCtxCreate
#undef cuCtxDestroy
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
[[gnu::alias("cuCtxCreate_v2")]] decltype(cuCtxCreate_v2) cuCtxCreate;
[[gnu::alias("cuCtxDestroy_v2")]] decltype(cuCtxDestroy_v2) cuCtxDestroy;
[[gnu::alias("cuDevicePrimaryCtxRelease_v2")]] decltype(cuDevicePrimaryCtxRelease_v2) cuDevicePrimaryCtxRelease;
[[gnu::alias("cuDevicePrimaryCtxReset_v2")]] decltype(cuDevicePrimaryCtxReset_v2) cuDevicePrimaryCtxReset;
}

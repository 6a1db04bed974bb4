#include "hooks/bindings.hpp"

#include <mutex>

#include "base/hash_index.hpp"
#include "counts.h"
#include "cudiag/hash.hpp"
#include "driver/api.hpp"
#include "hooks/handlers.hpp"
#include "loader/loader.hpp"
#include "loader/targets.hpp"
#include "stacks/frame_rules.hpp"

namespace cudiag::shim {
namespace {

constexpr Word export_count = CUDIAG_EXPORT_COUNT;
constexpr Word binding_count = export_count + CUDIAG_SPARE_COUNT;
constexpr Word stub_size = 16;

// A driver newer than api/functions.tsv may answer with an ABI that has more arguments.
constexpr int newest_known_api = 13050;
constexpr std::uint8_t stack_words_of_unknown_abi = 16;

}  // namespace

extern "C" {
[[gnu::visibility("hidden")]] extern char cudiag_stubs[];
// Where this is set, the trampoline calls it without entering C++.
std::array<void*, binding_count> cudiag_direct_targets;
// The same for a function with arguments on the stack, and the place in the trampoline that copies them.
std::array<void*, binding_count> cudiag_direct_targets_with_stack;
std::array<Word, binding_count> cudiag_stack_copiers;
[[gnu::visibility("hidden")]] extern char cudiag_end_of_pushes[];
}

namespace {

struct Binding {
    Route route;
    void* target;
    bool has_route;
    bool reports_success;
};

std::array<Binding, binding_count> bindings;
Word spares_used;
SpinLock lock;

constinit HashIndex<4096> local_targets;  // by binding, call site and unload_count

// CUDA's own ways to look up a driver function. The real resolver answers first, and its answer is wrapped.
void wrap_answer(Call& call, int version, Word flags) {
    const auto* name = call.argument<const char*>(0);
    auto* answer = call.argument<void**>(1);
    // A miss is success with a null answer.
    if (!call.forward() || name == nullptr || answer == nullptr || *answer == nullptr) return;
    const Function* function = find_function(name);
    if (function == nullptr) return;
    note_api_requested(version);
    const bool per_thread = flags == CU_GET_PROC_ADDRESS_DEFAULT
                                ? call.route().per_thread_stream
                                : (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    *answer = hook_for(*function, *answer, {version, per_thread});
}

void on_get_proc_address(Call& call) { wrap_answer(call, call.argument<int>(2), call.argument(3)); }
void on_get_entry_point(Call& call) { wrap_answer(call, 0, call.argument(2)); }

constexpr auto resolvers = std::to_array<HandlerRow>({
    {on_get_proc_address, "cuGetProcAddress", "cudaGetDriverEntryPointByVersion"},
    {on_get_entry_point, "cudaGetDriverEntryPoint"},
});

Route make_route(const Function& function, Lookup lookup) {
    std::uint8_t words = function.stack_words;
    if (lookup.api_version > newest_known_api) words = std::max(words, stack_words_of_unknown_abi);
    const Handler resolver = find_handler(resolvers, function);
    const Handler handler = resolver != nullptr ? resolver : handler_for(function);
    const auto [version, per_thread] = lookup;
    return {&function, handler, version, words, per_thread, function.library, function.returns_status};
}

void set_target(Word binding, void* target) {
    const Route& route = bindings[binding].route;
    store(bindings[binding].target, target);
    if (route.handler != nullptr || load(bindings[binding].reports_success)) return;
    if (route.stack_words == 0) store(cudiag_direct_targets[binding], target);
#if defined(__x86_64__)
    constexpr Word most_pushes = 32;
    constexpr Word push_size = 6;
    const Word pushes = (route.stack_words + 1U) & ~1U;  // an even number keeps the stack aligned
    if (pushes == 0 || pushes > most_pushes) return;
    store(cudiag_stack_copiers[binding], word_of(cudiag_end_of_pushes) - pushes * push_size);
    store(cudiag_direct_targets_with_stack[binding], target);
#endif
}

void leave_direct_path(Word binding) {
    store(cudiag_direct_targets[binding], nullptr);
    store(cudiag_direct_targets_with_stack[binding], nullptr);
}

[[gnu::cold, gnu::noinline]] void route_export(Word binding) {
    Binding& entry = bindings[binding];
    const Function& function = export_at(binding).function;
    const std::lock_guard guard(lock);
    if (!entry.has_route) entry.route = make_route(function, {.per_thread_stream = function.has_per_thread_suffix()});
    store(entry.has_route, true);
}

[[gnu::noinline]] void* resolve_export(Word binding, const void* caller) {
    const KeepErrno keep_errno;
    route_of(binding);
    const Word key = mix(mix(binding, word_of(caller)), load(unload_count));
    if (const Word known = local_targets.find(key)) return reinterpret_cast<void*>(known);

    const Export hook = export_at(binding);
    void* target = global_target(hook.function.name(), hook.version);
    if (target != nullptr) {
        set_target(binding, target);
    } else {
        target = local_target(hook.function.name(), hook.version, caller);
        local_targets.insert(key, word_of(target));
    }
    if (target != nullptr && hook.function.library == Library::driver) note_driver_address(target);
    return target;
}

}  // namespace

void* hook_for(const Function& function, void* target, Lookup lookup) {
    if (is_inside_shim(target)) return target;
    const std::lock_guard guard(lock);
    Word binding = export_count;
    for (; binding < export_count + spares_used; ++binding) {
        const Binding& spare = bindings[binding];
        if (spare.target == target && spare.route.function == &function &&
            spare.route.per_thread_stream == lookup.per_thread_stream) {
            return &cudiag_stubs[binding * stub_size];
        }
    }
    if (binding == binding_count) return target;
    bindings[binding].route = make_route(function, lookup);
    set_target(binding, target);
    store(bindings[binding].has_route, true);
    ++spares_used;
    return &cudiag_stubs[binding * stub_size];
}

const Route& route_of(Word binding) {
    if (!load(bindings[binding].has_route)) route_export(binding);
    return bindings[binding].route;
}

void* target_of(Word binding, const void* caller) {
    void* target = load(bindings[binding].target);
    return target != nullptr || binding >= export_count ? target : resolve_export(binding, caller);
}

void* target_of_hook(const void* address, const void* caller) {
    const Word binding = (word_of(address) - word_of(cudiag_stubs)) / stub_size;
    return binding < binding_count ? target_of(binding, caller) : nullptr;
}

bool reports_success(Word binding) { return load(bindings[binding].reports_success); }

void set_reports_success(Word binding, bool is_wanted) {
    store(bindings[binding].reports_success, is_wanted);
    if (is_wanted) {
        leave_direct_path(binding);
    } else if (void* target = load(bindings[binding].target)) {
        set_target(binding, target);
    }
}

void forget_export_targets() {
    forget_frame_rules();
    increment(unload_count);
    for (Word binding = 0; binding < export_count; ++binding) {
        if (load(bindings[binding].target) == nullptr) continue;
        leave_direct_path(binding);
        store(bindings[binding].target, nullptr);
    }
}

}  // namespace cudiag::shim

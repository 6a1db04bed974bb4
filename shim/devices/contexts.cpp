#include "devices/contexts.hpp"

#include <algorithm>

#include "driver/api.hpp"
#include "driver/error_text.hpp"
#include "memory/allocations.hpp"
#include "streams/markers.hpp"
#include "streams/order.hpp"
#include "streams/staged_values.hpp"
#include "streams/streams.hpp"
#include "streams/waiting.hpp"

namespace cudiag::shim {
namespace {

// 0 unless it is active, so that asking for it makes none.
Word primary_context_of(int device) {
    const DriverApi* driver = driver_api();
    unsigned flags = 0;
    int is_active = 0;
    Word context = 0;
    if (driver == nullptr) return 0;
    if (driver->primary_state(device, &flags, &is_active) == 0 && is_active != 0 &&
        driver->retain_primary(&context, device) == 0)
        driver->release_primary(device);
    discard_driver_log();
    return context;
}

// Its work can no longer fault, and its handles and its registration of the markers' pages have ended.
void forget_context(Word context) {
    if (context == 0) return;
    for (record::Stream& stream : named_streams()) {
        if (load(stream.context) != context) continue;
        close_stream(stream);
        abandon_work(stream);
    }
    release_pages_of(context);
}

enum class Health : std::uint8_t { unknown, alive, dead };

// Only a primary context is sure to be there still, so of the others only the current one is asked.
Health health_of(record::Stream& stream, Word current) {
    const Word context = load(stream.context);
    if (context != current && context != primary_context_of(load(stream.device))) return Health::unknown;
    const InContext in_context(context, current);
    const int status = poll_stream(Call::legacy_stream);
    if (is_sticky(status)) return Health::dead;
    return status == 0 || status == status::not_ready ? Health::alive : Health::unknown;
}

void spare_living_contexts(Word current) {
    const auto streams = named_streams();
    const auto context_of = [](record::Stream& stream) { return load(stream.context); };
    if (std::ranges::all_of(streams, [&](record::Stream& one) { return context_of(one) == current; })) return;
    std::array<Health, stream_slots> health{};
    for (record::Stream& stream : streams) {
        const record::Stream& first = *std::ranges::find(streams, context_of(stream), context_of);
        health[slot_of(stream)] = &first == &stream ? health_of(stream, current) : health[slot_of(first)];
    }
    // If none admits to the fault, their word is worth nothing.
    if (std::ranges::count(health, Health::dead) == 0) return;
    for (record::Stream& stream : streams) store(stream.spared, health[slot_of(stream)] == Health::alive ? 1 : 0);
}

}  // namespace

void on_destroy_context(Call& call) {
    if (call.forward()) forget_context(call.argument(0));
}

void on_release_primary_context(Call& call) {
    const int device = call.argument<int>(0);
    const Word context = primary_context_of(device);
    if (call.forward() && primary_context_of(device) == 0) forget_context(context);
}

void on_reset_device(Call& call) {
    const OutermostCall outermost(call);
    if (!outermost) return;
    // With no current context, the runtime resets the first device.
    const int device = call.library() == Library::driver ? call.argument<int>(0) : std::max<int>(current_device(), 0);
    const Word context = primary_context_of(device);
    if (!call.forward()) return;
    forget_context(context);
    free_allocations_of(device);
}

void record_state_of_streams(Word current_context) {
    for (record::Stream& stream : named_streams()) read_marker(stream);
    scan_staged_values();
    spare_living_contexts(current_context);
}

}  // namespace cudiag::shim

// Calls of the runtime or the driver that were given a wrong pointer, size or stream, or came too late.
#include "analyzers/calls/calls.hpp"

#include <algorithm>
#include <array>

#include "analyzers/common/draft.hpp"
#include "analyzers/kernel/pointers.hpp"
#include "names/statuses.hpp"
#include "names/transfers.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr int invalid_pitch = 12, invalid_symbol = 13, invalid_direction = 21;
constexpr int invalid_handle = 400, illegal_state = 401, too_many_blocks = 720;

Draft about(const FailedCall& call, const PointerArgument& pointer, Confidence confidence = Confidence::certain) {
    const bool is_freed = pointer.allocation && pointer.allocation->is_freed;
    Draft draft(is_freed ? "use-after-free" : "bad-api-argument", confidence, call);
    return name_pointer(draft, pointer);
}

std::optional<Finding> analyze_free(const FailedCall& call, const PointerArgument& pointer) {
    if (!pointer.allocation)
        return about(call, pointer, Confidence::likely).summary("summary_foreign").fix("fix_foreign").finding();
    const Allocation& allocation = *pointer.allocation;
    Draft draft = about(call, pointer);
    if (allocation.is_freed) return draft.summary("summary_twice").evidence("pointer_is").fix("fix_twice").finding();
    if (pointer.address != allocation.address) {
        draft.fact("offset", pointer.address - allocation.address);
        return draft.summary("summary_inside").fix("fix_foreign").finding();
    }
    if ((allocation.kind == record::MemoryKind::pinned) == contains(call.function, "Host")) return std::nullopt;
    return draft.summary("summary_other_kind").fix("fix_other_kind").finding();
}

std::optional<Finding> analyze_range(const FailedCall& call, const PointerArgument& pointer, std::uint64_t size) {
    Draft draft = about(call, pointer);
    if (pointer.address == 0) return draft.summary("summary_null").fix("fix_null").finding();
    if (pointer.is_device_variable) return draft.summary("summary_symbol").fix("fix_symbol").finding();
    if (!pointer.allocation) return std::nullopt;
    if (pointer.allocation->is_freed)
        return draft.summary("summary_call").evidence("pointer_is").fix("fix_cuda").finding();
    const std::uint64_t room = bytes_ahead(pointer);
    // Mappings may adjoin, and a copy may span them.
    if (size <= room || pointer.allocation->kind == record::MemoryKind::mapped) return std::nullopt;
    draft.fact("value", size).fact("largest", room).summary("summary_size").evidence("allocation");
    return draft.fix(size > INT64_MAX ? "fix_negative" : "fix_size").finding();
}

std::optional<Finding> analyze_direction(const FailedCall& call, std::uint32_t direction) {
    constexpr std::array names{"cudaMemcpyHostToHost", "cudaMemcpyHostToDevice", "cudaMemcpyDeviceToHost",
                               "cudaMemcpyDeviceToDevice"};
    const auto is_on_gpu = [](const PointerArgument& one) {
        return one.allocation && one.allocation->kind == record::MemoryKind::device;
    };
    if (direction >= names.size() || call.pointers.size() != 2) return std::nullopt;
    // The direction's low bit says that the destination is on the device, and its high bit the source.
    for (std::size_t side = 0; side < 2; ++side) {
        if ((direction >> side & 1) != 0 || !is_on_gpu(call.pointers[side])) continue;
        Draft draft = about(call, call.pointers[side], Confidence::likely);
        draft.fact("direction", names.at(direction));
        return draft.summary("summary_direction").evidence("allocation").fix("fix_direction").finding();
    }
    return std::nullopt;
}

// The driver's forms say by their names which ends are on the GPU, and the runtime's by a direction.
std::optional<Finding> analyze_sides(const FailedCall& call, unsigned on_gpu) {
    for (std::size_t side = 0; side < call.pointers.size(); ++side) {
        if ((on_gpu >> side & 1) != 0 && !call.pointers[side].allocation)
            return about(call, call.pointers[side], Confidence::likely)
                .summary("summary_not_gpu")
                .fix("fix_not_gpu")
                .finding();
    }
    return std::nullopt;
}

std::optional<Finding> analyze_symbol(const FailedCall& call, std::uint64_t end) {
    const PointerArgument& symbol = call.pointers.front();
    if (!symbol.is_device_variable || end <= symbol.variable_bytes) return std::nullopt;
    Draft draft = about(call, symbol);
    return draft.fact("value", end)
        .fact("largest", symbol.variable_bytes)
        .summary("summary_symbol_size")
        .fix("fix_symbol_size")
        .finding();
}

std::optional<Finding> analyze_rows(const FailedCall& call, const PointerArgument& pointer, std::uint64_t pitch,
                                    std::uint64_t width, std::uint64_t height) {
    if (pitch >= width || height == 0)
        return analyze_range(call, pointer, height != 0 ? (height - 1) * pitch + width : 0);
    return about(call, pointer)
        .fact("value", pitch)
        .fact("smallest", width)
        .summary("summary_pitch")
        .fix("fix_pitch")
        .finding();
}

std::optional<Finding> analyze_transfer(const FailedCall& call) {
    const Transfer transfer = transfer_of(call.function);
    const auto argument = [&](std::optional<std::size_t> position) {
        return position && *position < call.arguments.size() ? std::optional(call.arguments[*position]) : std::nullopt;
    };
    if (call.pointers.empty() || call.pointers.size() != transfer.pointers.size()) return std::nullopt;
    const PointerArgument& first = call.pointers.front();
    const std::uint64_t size = argument(transfer.size).value_or(0);
    if (transfer.is_free) return analyze_free(call, first);
    if (transfer.offset) return analyze_symbol(call, size + argument(transfer.offset).value_or(0));
    if (contains_any(call.function, {"Prefetch", "Advise"}) && first.allocation &&
        first.allocation->kind != record::MemoryKind::managed)
        return about(call, first).summary("summary_unmanaged").fix("fix_unmanaged").finding();
    for (std::size_t side = 0; side < call.pointers.size(); ++side) {
        const std::uint64_t pitch = argument(transfer.pointers[side].second + 1).value_or(0);
        if (auto finding = transfer.height ? analyze_rows(call, call.pointers[side], pitch, size,
                                                          argument(transfer.height).value_or(0))
                                           : analyze_range(call, call.pointers[side], size))
            return finding;
    }
    constexpr std::uint32_t inferred = 4;  // cudaMemcpyDefault
    const auto direction = static_cast<std::uint32_t>(argument(transfer.direction).value_or(inferred));
    if (auto finding = analyze_direction(call, direction)) return finding;
    return analyze_sides(call, direction < inferred ? direction : transfer.on_gpu);
}

// For these calls the documentation gives the status a narrow meaning.
struct Misuse {
    std::string_view function;
    int status;
    const char *cause, *summary, *fix;
};

constexpr auto misuses = std::to_array<Misuse>({
    {"Symbol", invalid_symbol, "bad-api-argument", "summary_no_symbol", "fix_no_symbol"},
    {"EventElapsedTime", invalid_handle, "bad-api-argument", "summary_events", "fix_events"},
    {"LaunchKernel", invalid_handle, "bad-api-argument", "summary_stream", "fix_stream"},
    {"StreamBeginCapture", illegal_state, "capture-violation", "summary_twice", "fix_twice"},
    {"StreamEndCapture", illegal_state, "capture-violation", "summary_none", "fix_none"},
    {"Launch", too_many_blocks, "invalid-launch-config", "summary_cooperative", "fix_cooperative"},
});

Finding analyze_late_call(const FailedCall& call) {
    const auto is_exit = [](const Frame& frame) {
        return frame.function == "exit" || contains_any(frame.function, {"run_exit_handlers", "__cxa_finalize"});
    };
    Draft draft("call-after-shutdown", Confidence::certain, call);
    if (std::ranges::any_of(call.site.native, is_exit)) draft.evidence("inside_exit");
    const auto destructor =
        std::ranges::find_if(call.site.native, [](const Frame& frame) { return contains(frame.function, "::~"); });
    if (destructor != call.site.native.end()) draft.fact("destructor", destructor->function).evidence("destructor_is");
    return draft.summary().fix().finding();
}

}  // namespace

std::optional<Finding> analyze_arguments(const Evidence&, const FailedCall& call) {
    if (returned(call, status::unloading)) return analyze_late_call(call);
    const int owner = call.limits.stream_device;
    if (returned(call, invalid_handle) && owner >= 0 && call.device >= 0 && owner != call.device) {
        Draft draft("wrong-device", Confidence::certain, call);
        draft.fact("owner_device", owner).set("device", call.device);
        return draft.summary("summary_stream").fix("fix_stream").finding();
    }
    for (const Misuse& misuse : misuses) {
        if (contains(call.function, misuse.function) && is_cuda_code(call.status, misuse.status))
            return Draft(misuse.cause, Confidence::likely, call).summary(misuse.summary).fix(misuse.fix).finding();
    }
    if (is_cuda_code(call.status, status::invalid_value) || is_cuda_code(call.status, invalid_direction) ||
        is_cuda_code(call.status, invalid_pitch))
        return analyze_transfer(call);
    return std::nullopt;
}

}  // namespace cudiag

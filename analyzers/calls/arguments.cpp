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

constexpr int invalid_direction = 21;
constexpr int invalid_handle = 400;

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

std::optional<Finding> analyze_transfer(const FailedCall& call) {
    const Transfer transfer = transfer_of(call.function);
    const auto argument = [&](std::optional<std::size_t> position) {
        return position && *position < call.arguments.size() ? std::optional(call.arguments[*position]) : std::nullopt;
    };
    for (const PointerArgument& pointer : call.pointers) {
        if (auto finding = transfer.is_free ? analyze_free(call, pointer)
                                            : analyze_range(call, pointer, argument(transfer.size).value_or(0)))
            return finding;
    }
    const auto direction = argument(transfer.direction);
    return direction ? analyze_direction(call, static_cast<std::uint32_t>(*direction)) : std::nullopt;
}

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
    if (is_cuda_code(call.status, status::invalid_value) || is_cuda_code(call.status, invalid_direction))
        return analyze_transfer(call);
    return std::nullopt;
}

}  // namespace cudiag

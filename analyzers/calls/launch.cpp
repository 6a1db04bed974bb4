// Launches that are too large for any GPU, or for this kernel on this one.
#include "analyzers/calls/calls.hpp"

#include <fmt/format.h>

#include <array>

#include "analyzers/common/draft.hpp"
#include "names/statuses.hpp"

namespace cudiag {
namespace {

constexpr int invalid_configuration = 9;
constexpr int out_of_resources = 701;
constexpr std::int64_t warp = 32;
constexpr std::int64_t shared_bytes_unasked = 48 << 10;

// The same on every GPU since sm_30.
constexpr std::array<std::int64_t, 3> largest_grid{2147483647, 65535, 65535};
constexpr std::array<std::int64_t, 3> largest_block{1024, 1024, 64};
constexpr std::int64_t most_threads = 1024;

struct Extent {
    std::string name;
    std::int64_t value, largest;
};

std::optional<Extent> first_bad_extent(const record::LaunchShape& shape) {
    std::int64_t threads = 1;
    for (std::size_t axis = 0; axis < shape.grid.size(); ++axis) {
        for (const Extent& extent :
             {Extent{fmt::format("gridDim.{}", "xyz"[axis]), shape.grid[axis], largest_grid[axis]},
              Extent{fmt::format("blockDim.{}", "xyz"[axis]), shape.block[axis], largest_block[axis]}}) {
            if (extent.value < 1 || extent.value > extent.largest) return extent;
        }
        threads *= shape.block[axis];
    }
    if (threads > most_threads) return Extent{"the number of threads in a block", threads, most_threads};
    return std::nullopt;
}

std::optional<Finding> analyze_threads(const FailedCall& call) {
    const record::LaunchLimits& limits = call.limits;
    const std::int64_t threads = std::int64_t{call.shape.block[0]} * call.shape.block[1] * call.shape.block[2];
    if (limits.most_threads <= 0 || threads <= limits.most_threads) return std::nullopt;
    Draft draft("too-many-resources", Confidence::certain, call);
    draft.fact("value", threads).fact("largest", limits.most_threads).fact("registers", limits.registers);
    // Registers are handed out to whole warps, eight to a thread at a time.
    const std::int64_t warps = (threads + warp - 1) / warp;
    const std::int64_t needed = warps * warp * ((std::int64_t{limits.registers} + 7) / 8 * 8);
    draft.set("needed", needed)
        .set("available", limits.block_registers)
        .set("fitting", limits.block_registers / (warps * warp) / 8 * 8);
    if (needed <= limits.block_registers) return draft.summary("summary_threads").fix("fix_threads").finding();
    draft.summary("summary_registers").evidence("registers_needed");
    return draft.fix("fix_threads").fix("fix_bounds").finding();
}

std::optional<Finding> analyze_shared_memory(const FailedCall& call, std::int64_t asked, bool is_request) {
    const record::LaunchLimits& limits = call.limits;
    const bool is_measured = limits.most_threads > 0;
    const std::int64_t room = std::int64_t{limits.block_shared_bytes} - limits.static_shared_bytes;
    const bool is_past_gpu = limits.block_shared_bytes > 0 && asked > room;
    const std::int64_t allowed = is_measured ? limits.most_dynamic_shared_bytes : shared_bytes_unasked;
    if (!is_past_gpu && (is_request || asked <= allowed)) return std::nullopt;
    Draft draft("too-many-resources", is_past_gpu || is_measured ? Confidence::certain : Confidence::likely, call);
    draft.fact("value", asked).fact("largest", is_past_gpu ? room : allowed);
    draft.summary(is_past_gpu ? "summary_shared" : "summary_unasked");
    if (limits.static_shared_bytes != 0)
        draft.fact("static_shared_bytes", limits.static_shared_bytes).evidence("static_shared");
    return draft.fix(is_past_gpu ? "fix_shared" : "fix_ask").finding();
}

// The position of the attribute in a call that sets one; its value follows.
std::optional<std::size_t> attribute_position(const std::string& function) {
    if (function == "cudaFuncSetAttribute" || function == "cuFuncSetAttribute") return 1;
    return function == "cuKernelSetAttribute" ? std::optional<std::size_t>(0) : std::nullopt;
}

}  // namespace

std::optional<Finding> analyze_launch(const Evidence&, const FailedCall& call) {
    if (!returned(call, invalid_configuration) && !returned(call, status::invalid_value) &&
        !returned(call, out_of_resources))
        return std::nullopt;
    if (const auto position = attribute_position(call.function); position && *position + 1 < call.arguments.size()) {
        constexpr int dynamic_shared_size = 8;
        if (static_cast<int>(call.arguments[*position]) != dynamic_shared_size) return std::nullopt;
        return analyze_shared_memory(call, static_cast<int>(call.arguments[*position + 1]), true);
    }
    const bool shape_is_known =
        call.shape.grid != decltype(call.shape.grid){} || call.shape.block != decltype(call.shape.block){};
    if (!shape_is_known) return std::nullopt;
    if (const auto extent = first_bad_extent(call.shape)) {
        Draft draft("invalid-launch-config", Confidence::certain, call);
        draft.fact("dimension", extent->name).fact("value", extent->value).fact("largest", extent->largest);
        draft.summary("summary_extent").fix(extent->value == 0 ? "fix_zero" : "fix_large");
        const std::int64_t blocks = call.shape.grid[0];
        if (extent->name == "blockDim.x" && extent->value != 0 && blocks % warp == 0 && blocks <= most_threads &&
            call.site.python.empty())
            draft.set("grid", blocks).fix("fix_swapped");
        return draft.finding();
    }
    if (auto finding = analyze_threads(call)) return finding;
    return analyze_shared_memory(call, call.shape.shared_bytes, false);
}

}  // namespace cudiag

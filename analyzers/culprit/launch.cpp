#include "analyzers/culprit/launch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "names/libraries.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::string as_written(const std::array<std::uint32_t, 3>& extent) {
    if (extent[1] == 1 && extent[2] == 1) return std::to_string(extent[0]);
    return fmt::format("({})", fmt::join(std::span(extent).first(extent[2] == 1 ? 2 : 3), ", "));
}

bool is_in_library(const Frame& frame) {
    const std::string stem = library_stem(frame.binary);
    return is_cuda_library(frame.binary) && stem != "libcudart" && !is_driver_library(frame.binary);
}

}  // namespace

bool is_users_kernel(const Launch& launch) {
    const Site& site = launch.site;
    if (!site.user || site.is_compiled || launch.product || is_copy(launch.kernel.mangled)) return false;
    if (std::ranges::any_of(site.native, is_in_library)) return false;
    if (!site.user->binary.empty())
        return site.operation.empty() || (!site.user->file.empty() && !launch.kernel.mangled.starts_with("_ZN2at"));
    // In Python, it is one that the user's own line launches through one of these.
    const auto is_launcher = [](const Frame& frame) {
        return contains_any(frame.file, {"/triton/runtime/", "/numba/cuda/", "/pycuda/"});
    };
    return std::ranges::any_of(site.python, is_launcher) && (!site.library || is_launcher(*site.library)) &&
           site.operation.empty();
}

void describe_launch(Draft& draft, const Launch& launch, std::uint64_t count) {
    constexpr std::size_t most_numbers = 8;
    const auto& [grid, block, shared_bytes] = launch.shape;
    if (!is_users_kernel(launch) || grid[0] == 0) return;
    draft.fact("grid", as_written(grid)).fact("block", as_written(block));
    std::vector<std::string> parts{draft.sentence("launch.shape")};
    if (shared_bytes != 0) parts.push_back(draft.fact("shared_bytes", shared_bytes).sentence("launch.shared"));
    if (launch.nth != 0) {
        draft.fact("launch_from_place", launch.nth).set("count", count);
        const char* which = launch.may_be_later ? "launch.nth_or_later" : "launch.nth";
        parts.insert(parts.begin(), draft.sentence(count > 1 ? "launch.first_of" : which));
    }
    std::string& words = draft.finding().origin.launch;
    words = join(parts);
    std::vector<std::string> numbers;
    numbers.reserve(launch.scalars.size());
    for (const ScalarArgument& one : launch.scalars)
        numbers.push_back(one.name.empty() ? one.value : one.name + "=" + one.value);
    if (numbers.empty()) return;
    draft.fact("scalar_arguments", numbers).set("numbers", some_of(numbers, most_numbers));
    words += "\n" + draft.sentence("launch.numbers");
}

}  // namespace cudiag

#include "names/archs.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <tuple>

#include "support/text/text.hpp"

namespace cudiag {

int arch_number(std::string_view target) {
    target.remove_prefix(target.find('_') + 1);
    int number = 0;
    std::from_chars(target.data(), target.data() + target.size(), number);
    return number;
}

bool runs_on(std::string_view target, int gpu) {
    const int built_for = arch_number(target);
    if (target.ends_with('a')) return built_for == gpu;
    const bool compiles_for_later_majors = is_ptx(target) && !target.ends_with('f');
    return built_for <= gpu && (compiles_for_later_majors || built_for / 10 == gpu / 10);
}

bool any_runs_on(std::span<const std::string> targets, int gpu) {
    return std::ranges::any_of(targets, [&](const std::string& target) { return runs_on(target, gpu); });
}

bool needs_ptx_on(std::span<const std::string> targets, int gpu) {
    const auto is_fitting_cubin = [&](const std::string& target) { return !is_ptx(target) && runs_on(target, gpu); };
    return any_runs_on(targets, gpu) && std::ranges::none_of(targets, is_fitting_cubin);
}

bool are_special(std::span<const std::string> targets) {
    return std::ranges::all_of(targets,
                               [](const std::string& one) { return one.ends_with('a') || one.ends_with('f'); });
}

std::vector<std::string> in_order(std::vector<std::string> targets) {
    std::ranges::sort(
        targets, {}, [](const std::string& target) { return std::tuple(is_ptx(target), arch_number(target), target); });
    return targets;
}

int arch_of_model(std::string_view name) {
    static const std::map<int, std::vector<std::string_view>> parts_of_names{
        {30, {"GTX 680", "GTX 770", "GTX 760", "GRID K520", "Tesla K10"}},
        {35, {"Tesla K20", "Tesla K40", "GTX 780", "GT 710", "GT 730", "920M"}},
        {37, {"Tesla K80"}},
        {50, {"GTX 750", "940M", "960M", "950M", "MX130"}},
        {52, {"Tesla M40", "Tesla M60", "GTX 950", "GTX 960", "GTX 970", "GTX 980", "GTX TITAN X"}},
        {60, {"P100"}},
        {61, {"GTX 10", "Tesla P4", "TITAN Xp", "Quadro P", "Quadro P1000", "MX150", "MX250"}},
        {70, {"V100", "TITAN V"}},
        {75, {"Tesla T4", "RTX 20", "GTX 16", "TITAN RTX", "Quadro RTX"}},
        {80, {"A100", "A800", "A30"}},
        {86, {"RTX 30", "A10", "A16", "A40", "RTX A", "RTX A100", "RTX A300", "RTX A400"}},
        {89, {"RTX 40", "L4", "L20", "Ada Generation"}},
        {90, {"H100", "H200", "H800", "H20"}},
        {100, {"B200"}},
        {103, {"B300"}},
        {120, {"RTX 50", "RTX PRO"}},
        {121, {"GB10"}},
    };
    std::pair<std::size_t, int> longest;  // "A100" is also part of "A1000"
    for (const auto& [arch, parts] : parts_of_names) {
        for (const std::string_view part : parts) {
            if (contains(name, part)) longest = std::max(longest, {part.size(), arch});
        }
    }
    return longest.second;
}

}  // namespace cudiag

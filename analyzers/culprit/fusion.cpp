#include "analyzers/culprit/fusion.hpp"

#include <algorithm>

#include "analyzers/common/draft.hpp"
#include "names/symbols.hpp"
#include "support/text/pattern.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_lines_named = 4;

// Keeps all if none fits.
template <typename Predicate>
void narrow(std::vector<FusedOperation>& operations, Predicate fits) {
    if (std::ranges::any_of(operations, fits)) std::erase_if(operations, std::not_fn(fits));
}

std::vector<std::string> lines_of(const std::vector<FusedOperation>& operations) {
    std::vector<std::string> lines;
    for (const FusedOperation& operation : operations) {
        if (operation.place && std::ranges::count(lines, place_of(*operation.place)) == 0)
            lines.push_back(place_of(*operation.place));
    }
    return lines;
}

}  // namespace

std::vector<FusedOperation> failed_look_ups(const Launch& launch, const Assertion* assertion) {
    std::vector<FusedOperation> look_ups = launch.site.fused;
    std::erase_if(look_ups, [](const FusedOperation& one) { return !one.checks_indices; });
    if (launch.scan)
        narrow(look_ups, [&](const FusedOperation& one) {
            return one.index_parameter == static_cast<int>(launch.scan->operand);
        });
    if (const auto limit = launch.scan ? launch.scan->limit : compiled_limit(launch, assertion))
        narrow(look_ups, [&](const FusedOperation& one) { return one.indexed.value_or(*limit) == *limit; });
    return look_ups;
}

std::optional<std::int64_t> compiled_limit(const Launch& launch, const Assertion* assertion) {
    static const Pattern bound(R"(index out of bounds: (?:0 <= )?\w+ < (\d+)\b)");
    if (assertion != nullptr && bound.is_in(assertion->condition))
        return parse_integer(bound.capture_in(assertion->condition));
    // Its other checks may be of indices that it computes, which are not read.
    const auto& fused = launch.site.fused;
    if (std::ranges::count(fused, true, &FusedOperation::checks_indices) != 1) return std::nullopt;
    return launch.index_limit ? launch.index_limit
                              : std::ranges::find(fused, true, &FusedOperation::checks_indices)->indexed;
}

void place_in_compiled_code(Finding& finding) {
    Site& site = finding.origin.site;
    if (!site.is_compiled || finding.origin.only_surfaced) return;
    const std::vector<std::string> lines = lines_of(site.fused);
    if (lines.empty()) {
        finding.evidence.push_back(sentence("compiled.no_line"));
        finding.fixes.push_back(sentence("compiled.fix_eager"));
        return;
    }
    std::vector<FusedOperation> likeliest = site.fused;
    narrow(likeliest, [](const FusedOperation& one) { return one.place.has_value(); });
    narrow(likeliest, [](const FusedOperation& one) { return one.checks_indices; });
    const FusedOperation& chosen = likeliest.front();
    const bool is_backward = !site.autograd_node.empty();
    const std::string call = place_of(site);
    std::optional<Frame>& users_line = is_backward ? site.forward : site.user;
    (chosen.is_users ? users_line : site.library) = chosen.place;
    if (site.fused.size() == 1) site.operation = chosen.name;
    if (chosen.is_users) site.library.reset();
    if (chosen.is_users && !is_backward) {
        finding.facts["compiled_call"] = call;
        finding.evidence.push_back(sentence("compiled.called_at", {{"call", call}}));
    }
    if (lines.size() == 1) return;
    finding.facts["fused_lines"] = lines;
    finding.evidence.push_back(sentence("compiled.fused", {{"lines", some_of(lines, most_lines_named)}}));
    finding.fixes.push_back(sentence("compiled.fix_eager"));
}

}  // namespace cudiag

#include "analyzers/memory/verdict.hpp"

#include <algorithm>
#include <array>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/draft.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

// A context, its kernels and the libraries' workspaces, which no framework's allocator counts.
constexpr std::uint64_t usual_overhead = 1ULL << 30;
// Of the GPU. Some memory always lies idle or serves a display, so a small share is not the cause.
constexpr std::uint64_t notable_percent = 4, decisive_percent = 10;

std::uint64_t minus(std::uint64_t from, std::uint64_t amount) { return from - std::min(from, amount); }

// A container shows this process under the host's number, as if it were another. Its size gives it away.
std::optional<std::uint64_t> held_by_process(const MemoryFigures& figures) {
    const std::uint64_t reserved = figures.reserved.value_or(0);
    if (figures.process && *figures.process >= reserved) return figures.process;
    std::optional<std::uint64_t> nearest;
    for (const auto& [pid, size] : figures.by_pid) {
        if (size >= reserved && size - reserved < 2 * usual_overhead) nearest = std::min(nearest.value_or(size), size);
    }
    return nearest;
}

void describe_shortage(Draft& draft, const MemoryFigures& figures, const std::optional<Budget>& budget) {
    draft.finding().summary =
        figures.requested ? draft.sentence("figures.summary") : catalogue().causes.at("out-of-memory").meaning;
    if (budget && budget->free + budget->idle < budget->requested) draft.evidence("figures.short");
    if (!budget && figures.free) draft.evidence(figures.total ? "figures.free_of_total" : "figures.free");
    if (figures.total && figures.requested > figures.total) draft.evidence("figures.past_total");
    if (figures.allowed) draft.evidence("figures.capped");
}

Finding describe(const MemoryVerdict& verdict, const MemoryFigures& figures, const std::optional<Budget>& budget) {
    Draft draft(verdict.cause(), verdict.confidence);
    for (const auto& [name, bytes] : {std::pair{"requested", figures.requested},
                                      {"free", figures.free},
                                      {"total", figures.total},
                                      {"allocated", figures.allocated},
                                      {"reserved", figures.reserved},
                                      {"allowed", figures.allowed}}) {
        if (bytes) draft.bytes(name, *bytes);
    }
    if (budget) {
        draft.set("idle", byte_size(budget->idle)).set("outside", byte_size(budget->outside));
        draft.set("within_reach", byte_size(budget->free + budget->idle)).evidence("figures.account");
    }
    switch (verdict.shortage) {
        case Shortage::plain: describe_shortage(draft, figures, budget); break;
        case Shortage::fragmented: draft.summary("figures.summary_fragmented").evidence("figures.idle"); break;
        case Shortage::elsewhere: draft.summary("figures.summary_elsewhere").evidence("figures.elsewhere"); break;
    }
    return draft.fix().finding();
}

}  // namespace

std::optional<Budget> budget_from(const MemoryFigures& figures) {
    if (!figures.reserved || !figures.allocated || !figures.free || figures.total.value_or(0) == 0) return std::nullopt;
    const std::optional<std::uint64_t> own = held_by_process(figures);
    const std::uint64_t outside = minus(minus(*figures.total, *figures.free), own.value_or(*figures.reserved));
    return Budget{figures.requested.value_or(0),
                  *figures.free,
                  *figures.total,
                  minus(*figures.reserved, *figures.allocated),
                  outside,
                  own ? outside : minus(outside, usual_overhead)};
}

const char* MemoryVerdict::cause() const {
    constexpr std::array causes{"out-of-memory", "memory-fragmented", "memory-held-elsewhere"};
    return causes.at(static_cast<std::size_t>(shortage));
}

std::vector<MemoryVerdict> judge_memory(const Budget& budget) {
    // Memory counts only if having it back would have met the request.
    const auto if_enough = [&](std::uint64_t bytes, std::uint64_t with) {
        return budget.free + bytes + with >= budget.requested ? bytes : 0;
    };
    const std::uint64_t idle = if_enough(budget.idle, 0);
    const std::uint64_t elsewhere = if_enough(budget.elsewhere, budget.idle);
    const auto is_share = [&](std::uint64_t bytes, std::uint64_t percent) {
        return bytes != 0 && bytes / percent >= budget.total / 100;
    };
    if (elsewhere != 0 && is_much(elsewhere, budget.total) && elsewhere >= idle)
        return {{Shortage::elsewhere, budget.holders_are_known ? Confidence::certain : Confidence::likely}};
    const bool idle_would_do = idle >= budget.requested;
    if (is_share(idle, idle_would_do ? notable_percent : decisive_percent))
        return {{Shortage::fragmented, idle_would_do && budget.is_measured ? Confidence::certain : Confidence::likely}};
    std::vector<MemoryVerdict> verdicts{{Shortage::plain, Confidence::certain}};
    if (is_share(idle, notable_percent)) verdicts.push_back({Shortage::fragmented, Confidence::possible});
    if (is_share(elsewhere, 2 * notable_percent)) verdicts.push_back({Shortage::elsewhere, Confidence::possible});
    return verdicts;
}

std::vector<Finding> weigh_memory_figures(const MemoryFigures& figures) {
    const std::optional<Budget> budget = budget_from(figures);
    std::vector<MemoryVerdict> verdicts{
        {Shortage::plain, figures.requested ? Confidence::certain : Confidence::likely}};
    if (budget && figures.requested && !figures.allowed) verdicts = judge_memory(*budget);
    // Without an account of the whole GPU, who holds the rest stays open.
    const bool is_open = !figures.total || (!figures.reserved && figures.requested <= figures.total);
    if (is_open) verdicts[0].confidence = Confidence::likely;

    std::vector<Finding> findings(verdicts.size());
    std::ranges::transform(verdicts, findings.begin(), [&](const auto& one) { return describe(one, figures, budget); });
    findings.front().origin.device = figures.device;
    if (!is_open) return findings;
    findings.front().fixes.push_back(sentence("figures.see_holders"));
    findings.push_back(plain_finding("memory-held-elsewhere", Confidence::possible));
    return findings;
}

}  // namespace cudiag

#include "analyzers/memory/holders.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "support/text/text.hpp"

namespace cudiag {
namespace {

using HolderKind = Holder::Kind;

constexpr std::size_t most_holders_shown = 5;
constexpr std::int64_t fewest_steps = 4;

bool is_share(std::uint64_t bytes, const MemoryCensus& census, std::uint64_t percent) {
    return bytes != 0 && bytes / percent >= whole_of(census) / 100;
}

std::uint64_t sum_of(const MemoryCensus& census, auto bytes_of) {
    return std::transform_reduce(census.holders.begin(), census.holders.end(), std::uint64_t{0}, std::plus(), bytes_of);
}

std::string name_of_holder(const Holder& holder) {
    switch (holder.kind) {
        case HolderKind::parameters: return sentence("holders.parameters");
        case HolderKind::gradients: return sentence("holders.gradients");
        case HolderKind::optimizer: return sentence("holders.optimizer");
        case HolderKind::buffers: return sentence("holders.buffers");
        case HolderKind::unnamed: return sentence("holders.unnamed");
        case HolderKind::outside: return sentence("holders.outside");
        case HolderKind::variable: break;
    }
    return holder.name.empty() ? sentence("holders.step") : holder.name;
}

// Sets the values that the sentences about one holder take.
void speak_of(Draft& draft, const Holder& holder) {
    draft.set("holder", !holder.name.empty() ? "`" + holder.name + "`" : name_of_holder(holder));
    if (!holder.function.empty())
        draft.set("holder", draft.set("function", holder.function).sentence("holders.in_function"));
    draft.set("bytes", byte_size(holder.bytes)).set("saved", byte_size(holder.graph_bytes));
    draft.set("tensors", counted(holder.tensors, "tensor")).set("passes", holder.passes);
}

bool is_mostly_graph(const Holder& holder) { return holder.graph_bytes > holder.bytes / 2; }

// A steady rise. The optimizer's first step makes one jump, and batches of changing size go up and down.
bool has_risen(const MemoryCensus& census) {
    std::uint64_t rises = 0, falls = 0, largest = 0;
    const auto& series = census.by_batch;
    if (series.empty()) return false;
    for (auto at = series.begin(), next = std::next(at); next != series.end(); at = next++) {
        rises += next->second > at->second ? 1U : 0U;
        falls += next->second < at->second ? 1U : 0U;
        if (next->second > at->second) largest = std::max(largest, next->second - at->second);
    }
    const std::uint64_t first = series.begin()->second, last = series.rbegin()->second;
    const std::uint64_t growth = last - std::min(first, last);
    return rises >= fewest_steps - 1 && falls * 4 <= rises && largest <= growth / 2 && is_share(growth, census, 25);
}

bool keeps_many_graphs(const Holder& holder) { return holder.passes >= fewest_steps && is_mostly_graph(holder); }

// The lasting variable that has gathered the results of many steps.
const Holder* grower_in(const MemoryCensus& census) {
    const bool is_rising = has_risen(census);
    const auto found = std::ranges::find_if(census.holders, [&](const Holder& holder) {
        if (holder.kind != HolderKind::variable || holder.is_in_step || !is_share(holder.bytes, census, 15))
            return false;
        if (keeps_many_graphs(holder) || holder.gained_in_loop) return true;
        return is_rising && (holder.is_collection || holder.graph_bytes == 0) &&
               holder.bytes > census.by_batch.begin()->second / 2;
    });
    return found != census.holders.end() ? &*found : nullptr;
}

void describe_growth(Draft& draft, const MemoryCensus& census) {
    const Holder* grower = grower_in(census);
    if (has_risen(census)) {
        const auto &first = *census.by_batch.begin(), &last = *census.by_batch.rbegin();
        draft.set("first", first.first).set("at_first", byte_size(first.second));
        draft.set("last", last.first).set("at_last", byte_size(last.second)).evidence("holders.rose");
    } else if (grower != nullptr) {
        speak_of(draft, *grower);
        draft.evidence(keeps_many_graphs(*grower) ? "holders.gathered_graphs" : "holders.gathered");
    } else {
        return;
    }
    draft.fact("grew", true);
    if (grower != nullptr) draft.fact("grew_in", grower->name);
}

}  // namespace

std::uint64_t whole_of(const MemoryCensus& census) { return std::max(census.allocated, census.allocated_at_failure); }

void describe_holders(Draft& draft, const MemoryCensus& census) {
    std::vector<Holder> holders = census.holders;
    // Less than that is the rounding of PyTorch's message.
    if (const std::uint64_t freed = whole_of(census) - census.allocated; is_share(freed, census, 1))
        holders.push_back({.kind = HolderKind::variable, .name = sentence("holders.temporaries"), .bytes = freed});
    std::ranges::stable_sort(holders, std::ranges::greater(), &Holder::bytes);
    std::vector<NamedBytes> all;
    std::vector<std::string> rows;
    for (const Holder& holder : holders) {
        all.push_back({name_of_holder(holder), holder.bytes});
        if (rows.size() == most_holders_shown || !is_share(holder.bytes, census, 1)) continue;
        speak_of(draft, holder);
        if (holder.tensors == 0) draft.set("holder", all.back().name);
        if (is_mostly_graph(holder)) {
            rows.push_back(draft.sentence("holders.row_with_graph"));
        } else {
            rows.push_back(draft.sentence(holder.tensors > 1 ? "holders.row_of_many" : "holders.row"));
        }
    }
    const auto add = [](std::uint64_t sum, const NamedBytes& one) { return sum + one.bytes; };
    draft.bytes("allocated", std::accumulate(all.begin(), all.end(), std::uint64_t{0}, add)).fact("holders", all);
    draft.set("rows", join(rows, "\n")).evidence("holders.account");
    describe_growth(draft, census);
}

bool has_grown(const MemoryCensus& census) { return has_risen(census) || grower_in(census) != nullptr; }

bool suggest_for_holders(Draft& draft, const MemoryCensus& census) {
    if (const Holder* grower = grower_in(census)) {
        speak_of(draft, *grower);
        const std::optional<Frame>& user = draft.finding().origin.site.user;  // an installed project may be theirs
        if (grower->is_in_library && !(user && user->function == grower->function)) {
            draft.fix("holders.fix_library");
        } else if (is_mostly_graph(*grower)) {
            draft.fix("holders.fix_detach").fix("holders.fix_no_grad");
        } else {
            draft.fix("holders.fix_to_host");
        }
        return true;
    }
    if (has_risen(census)) {
        draft.fix("holders.fix_growth");
        return true;
    }
    const auto of_kind = [&](HolderKind kind) {
        return sum_of(census, [&](const Holder& holder) { return holder.kind == kind ? holder.bytes : 0; });
    };
    const std::uint64_t of_training = of_kind(HolderKind::gradients) + of_kind(HolderKind::optimizer);
    const bool is_for_model = is_share(of_kind(HolderKind::parameters) + of_training, census, 80);
    // Else what the request was for may be most of what is needed, and shrink with the batch.
    const std::int64_t request = draft.finding().fact<std::int64_t>("requested_bytes").value_or(0);
    if (is_for_model && !is_share(static_cast<std::uint64_t>(request), census, 50)) {
        draft.fix(of_training != 0 ? "holders.fix_training_state" : "holders.fix_weights");
        return true;
    }
    const bool is_training = of_training != 0 || !draft.finding().origin.site.autograd_node.empty();
    if (is_share(sum_of(census, [](const Holder& holder) { return holder.graph_bytes; }), census, 50))
        draft.fix(is_training ? "holders.fix_accumulate" : "holders.fix_activations");
    return false;
}

}  // namespace cudiag

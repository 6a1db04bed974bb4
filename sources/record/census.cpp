#include "sources/record/census.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "sources/log/figures.hpp"
#include "sources/record/notes.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

constexpr auto kind_names = std::to_array<std::string_view>(
    {"variable", "parameters", "gradients", "optimizer", "buffers", "unnamed", "outside"});
constexpr std::size_t fewest_steps = 3;

// The allocations of a process, held against the Python stack at which it last ran out of memory.
class AllocationHistory {
public:
    explicit AllocationHistory(const RecordView& view) : live_(view.data().memory.live) {
        const record::Failure* latest = nullptr;
        for (const record::Failure& failure : view.failures()) {
            if (failure.total_bytes != 0 && (latest == nullptr || failure.last > latest->last)) latest = &failure;
        }
        if (latest == nullptr || latest->site.python == 0) return;
        stack_ = latest->site.python;
        for (const auto table : {live_, std::span<const record::Allocation>(view.data().memory.freed)}) {
            for (const record::Allocation& one : table) {
                if (one.address != 0 && one.site.python == stack_) sizes_there_[one.made] = one.size;
            }
        }
        if (!sizes_there_.empty()) first_reached_ = sizes_there_.begin()->first;
        const auto first =
            std::ranges::find(view.launches(), stack_, [](const record::Launch& one) { return one.site.python; });
        if (first == view.launches().end()) return;
        for (const record::LaunchArguments& kept : view.data().arguments) {
            if (kept.launch >= first->number) first_reached_ = std::min(first_reached_, kept.memory_events);
        }
    }

    bool has_gained(const Holder& holder, const std::vector<std::int64_t>& latest_addresses) const {
        std::set<const record::Allocation*> later;
        for (const std::int64_t address : latest_addresses) {
            const auto found = std::ranges::find_if(live_, [&](const record::Allocation& one) {
                return one.address != 0 && static_cast<std::uint64_t>(address) - one.address < one.size;
            });
            if (found != live_.end() && found->made > first_reached_) later.insert(&*found);
        }
        if (holder.is_collection) return later.size() >= fewest_steps;
        // One tensor that the failing line makes anew and larger each time, as torch.cat does.
        return later.size() == 1 && (*later.begin())->site.python == stack_ && were_ever_larger();
    }

private:
    bool were_ever_larger() const {
        const auto sizes = sizes_there_ | std::views::values;
        return sizes.size() > fewest_steps && std::ranges::is_sorted(sizes) && sizes.front() * 2 <= sizes.back();
    }

    std::span<const record::Allocation> live_;
    record::Ref stack_ = 0;
    std::map<std::uint64_t, std::uint64_t> sizes_there_;  // by when they were made
    std::uint64_t first_reached_ = UINT64_MAX;
};

Holder holder_in(const NoteRow& row, const AllocationHistory& history) {
    const auto* kind = std::ranges::find(kind_names, row.text("kind"));
    Holder holder{
        .kind = kind != kind_names.end() ? static_cast<Holder::Kind>(kind - kind_names.begin()) : Holder::Kind::unnamed,
        .name = row.text("name"),
        .function = row.text("function"),
        .bytes = row.count("bytes"),
        .graph_bytes = row.count("graph_bytes"),
        .tensors = row.number("tensors").value_or(0),
        .passes = row.number("passes").value_or(0),
        .is_collection = row.flag("is_collection"),
        .is_in_step = row.flag("is_in_step"),
        .is_in_library = row.flag("is_in_library")};
    holder.gained_in_loop = history.has_gained(holder, row.numbers("latest"));
    return holder;
}

}  // namespace

std::optional<MemoryCensus> read_census(const RecordView& view, const std::vector<std::string>& exceptions) {
    const std::vector<NoteRow> rows = rows_on(view, record::Topic::holders);
    if (rows.empty()) return std::nullopt;
    const NoteRow& whole = rows.front();
    static const Pattern stated(R"(([\d.]+ \w+) is allocated by PyTorch)");
    MemoryCensus census{.device = small_number(whole.text("device")),
                        .allocated = whole.count("allocated"),
                        .allocated_at_failure = parse_size(stated.capture_in(join(exceptions))).value_or(0)};
    const std::vector<std::int64_t> batches = whole.numbers("batches"), bytes = whole.numbers("by_batch");
    for (std::size_t at = 0; at < std::min(batches.size(), bytes.size()); ++at)
        census.by_batch[batches[at]] = static_cast<std::uint64_t>(bytes[at]);
    const AllocationHistory history(view);
    for (const NoteRow& row : rows | std::views::drop(1)) census.holders.push_back(holder_in(row, history));
    std::ranges::stable_sort(census.holders, std::ranges::greater(), &Holder::bytes);
    return census;
}

}  // namespace cudiag

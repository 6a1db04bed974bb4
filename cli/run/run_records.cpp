#include "cli/run/run_records.hpp"

#include <numeric>
#include <ranges>

#include "cli/folder/announce.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_ended = 64;  // of each kind
constexpr std::uint64_t most_healthy_bytes = 4 << 20;

}  // namespace

RunRecords::RunRecords(const RunMarker& marker, std::function<void(const fs::path&)> last_look)
    : marker_(marker), last_look_(std::move(last_look)) {}

void RunRecords::refresh() {
    for (auto at = held_.begin(); at != held_.end();)
        at = is_still_wanted(at->first, at->second) ? std::next(at) : held_.erase(at);
    const auto healthy_bytes = [&] {
        return std::transform_reduce(healthy_.begin(), healthy_.end(), std::uint64_t{0}, std::plus(),
                                     std::mem_fn(&Ended::bytes));
    };
    while (healthy_.size() > most_ended || (healthy_.size() > 1 && healthy_bytes() > most_healthy_bytes))
        drop_oldest(healthy_);
    while (others_.size() > most_ended) drop_oldest(others_);
    for (const fs::path& name : marker_.records()) {
        if (held_.contains(name)) continue;
        Entry& entry = held_.emplace(name, Entry{HeldRecord(name)}).first->second;
        if (!is_still_wanted(name, entry)) held_.erase(name);
    }
}

void RunRecords::refresh_at_end() {
    is_at_end_ = true;
    refresh();
}

bool RunRecords::is_one_ending() const {
    return std::ranges::any_of(held_ | std::views::values,
                               [](const Entry& one) { return one.pulse && !one.pulse->is_alive && !one.is_gone; });
}

bool RunRecords::is_still_wanted(const fs::path& name, Entry& entry) {
    if (entry.is_gone) return true;
    const HeldRecord& record = entry.record;
    const bool is_gone = !is_locked(record.path());
    entry.pulse = read_pulse(record.path());
    if (!entry.pulse) return is_file(name);  // its process is only beginning it, or gave up on it
    const Pulse& pulse = *entry.pulse;
    if (pulse.has_reported) return false;
    entry.is_gone = is_gone && !pulse.is_alive;
    if (!entry.is_gone) return true;
    const bool is_healthy = pulse.has_succeeded && !pulse.has_fault && !pulse.has_refused_work && !pulse.is_member;
    // The others keep their names, by which `cudiag report` finds them if the whole job is killed.
    if (is_healthy && record.path() != name) record.remove_name();
    const bool may_matter = is_keeping() || (!is_healthy && pulse.has_failures);
    (is_healthy ? healthy_ : others_).push_back({name, is_at_end_ ? 0 : record.shrink(), may_matter});
    return true;
}

void RunRecords::drop_oldest(std::deque<Ended>& ended) {
    const Ended oldest = std::move(ended.front());
    ended.pop_front();
    const auto entry = held_.extract(oldest.name);
    if (oldest.may_matter) last_look_(entry.mapped().record.path());
    entry.mapped().record.remove_name();
}

}  // namespace cudiag

#include "sources/record/hang.hpp"

#include <algorithm>
#include <ranges>

#include "names/symbols.hpp"
#include "sources/record/calls.hpp"
#include "sources/record/suspects.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_unfinished_launches = 64;
constexpr std::size_t most_timed_runs = 16;

using Launches = std::vector<record::Launch>;

class HangReader {
public:
    HangReader(const RecordView& view, const StreamWatch& watch)
        : view_(view), watch_(watch), streams_(view.data().streams.begin(), view.data().streams.end()) {
        for (std::size_t slot = 0; slot < watch.streams().size(); ++slot)
            streams_[slot].completed = std::max(streams_[slot].completed, watch.streams()[slot].completed);
        Launches history = view.launches();
        std::erase_if(history, [](const record::Launch& one) { return one.state == record::LaunchState::issuing; });
        for (record::Launch& launch : history) {
            if (!watch.has_markers()) launch.behind_marker = 0;
        }
        running_ = find_suspects(history, streams_, 0);
    }

    // The longest first.
    std::vector<record::Wait> long_waits() const {
        std::vector<record::Wait> waits;
        std::ranges::copy_if(view_.data().waits, std::back_inserter(waits), [&](const record::Wait& wait) {
            return wait.lasted_ms(watch_.at_ms()) >= watch_.stall_ms() && wait.stream < streams_.size();
        });
        for (const record::Launch& launch : view_.launches()) {
            if (launch.state != record::LaunchState::issuing || launch.work == record::Work::copy) continue;
            if (watch_.has_stopped_launching() && watch_.is_stuck(launch.stream))
                waits.push_back({.since_ms = watch_.at_ms(), .context = launch.context, .stream = launch.stream});
        }
        std::ranges::stable_sort(waits, {}, &record::Wait::since_ms);
        return waits;
    }

    Launches kernels_behind(const record::Wait& wait) const {
        Launches running = running_.launches;
        std::erase_if(running,
                      [&](const record::Launch& one) { return wait.context != 0 && one.context != wait.context; });
        // A stream with nothing running is held up by another.
        if (std::ranges::count(running, wait.stream, &record::Launch::stream) != 0 &&
            wait.stream != record::overflow_stream)
            std::erase_if(running, [&](const record::Launch& one) { return one.stream != wait.stream; });
        const bool has_collective =
            std::ranges::any_of(running_.launches, [&](const auto& one) { return waits_for_peers(one); });
        std::erase_if(running, [&](const record::Launch& one) {
            return one.work == record::Work::copy || !watch_.is_stuck(one.stream) || waits_for_peers(one) ||
                   (has_collective && !has_surely_begun(one));
        });
        return running;
    }

    Hang describe(const record::Wait& wait, Launches kernels, RecordSites& sites) const {
        const record::Launch first = kernels.front();
        Hang hang{.is_complete = running_.is_complete && kernels.size() <= most_unfinished_launches,
                  .has_markers = watch_.has_markers(),
                  .waited_ms = wait.lasted_ms(watch_.at_ms())};
        const auto since = watch_.streams()[first.stream].still_since_ms;
        const bool is_alone = std::ranges::count(kernels, first.stream, &record::Launch::stream) == 1;
        if (since && is_alone) hang.ran_ms = watch_.at_ms() - *since;
        kernels.resize(std::min(kernels.size(), most_unfinished_launches));
        hang.suspects = read_launches(view_, sites, kernels);
        add_earlier_runs(first, hang);
        return hang;
    }

private:
    bool waits_for_peers(const record::Launch& launch) const {
        const auto graph = view_.value<record::Graph>(launch.graph);
        if (!graph) return is_collective(view_.text(launch.kernel));
        return std::ranges::any_of(view_.list<record::CapturedKernel>(graph->kernels),
                                   [&](const auto& held) { return is_collective(view_.text(held.kernel)); });
    }

    bool has_surely_begun(const record::Launch& launch) const {
        const bool was_seen_unfinished = watch_.has_markers() || (launch.lapses & record::lapse::deadline) != 0;
        return was_seen_unfinished && launch.ticket == streams_[launch.stream].completed + 1;
    }

    void add_earlier_runs(const record::Launch& hung, Hang& hang) const {
        const auto& spells = view_.data().spells;
        for (const record::Launch& launch : std::views::reverse(view_.launches())) {
            const bool is_same =
                launch.kernel == hung.kernel && launch.graph == hung.graph && (hung.kernel != 0 || hung.graph != 0);
            if (!is_same || !has_finished(launch, streams_)) continue;
            if (++hang.earlier_runs > most_timed_runs * 4 || hang.timed_runs == most_timed_runs) continue;
            const auto* spell = std::ranges::find_if(spells, [&](const record::BusySpell& one) {
                return one.stream == launch.stream && one.first_ticket <= launch.ticket &&
                       launch.ticket <= one.last_ticket;
            });
            if (spell == spells.end()) continue;
            ++hang.timed_runs;
            hang.longest_run_us = std::max(hang.longest_run_us, spell->microseconds);
        }
    }

    const RecordView& view_;
    const StreamWatch& watch_;
    std::vector<record::Stream> streams_;
    Suspects running_;
};

}  // namespace

std::optional<Hang> read_hang(const RecordView& view, const StreamWatch& watch, Symbolizer& symbolizer) {
    if (!watch.may_hang() || view.fault() != nullptr || record::exited_with_0(view.header())) return std::nullopt;
    const HangReader reader(view, watch);
    for (const record::Wait& wait : reader.long_waits()) {
        Launches kernels = reader.kernels_behind(wait);
        if (kernels.empty()) continue;
        RecordSites sites(view, symbolizer);
        return reader.describe(wait, std::move(kernels), sites);
    }
    return std::nullopt;
}

}  // namespace cudiag

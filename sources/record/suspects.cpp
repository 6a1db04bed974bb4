#include "sources/record/suspects.hpp"

#include <algorithm>
#include <map>

namespace cudiag {
namespace {

using record::LaunchState;

// Of a stream's unfinished launches that the history holds.
struct Tally {
    std::uint64_t count = 0;  // of their tickets, and of the unfinished ones between that went to no launch
    std::uint64_t newest_ticket = 0;
};

bool may_have_died(const record::Stream& stream, std::uint64_t own, std::uint64_t dead) {
    return stream.spared == 0 && (own == 0 || dead == 0 || own == dead);
}

bool is_accounted_for(const record::Stream& stream, const Tally& tally) {
    if (stream.completed >= stream.last_launch || tally.count >= stream.last_launch - stream.completed) return true;
    // Launches after the newest one in the history were made once the fault had been seen.
    return stream.marked > stream.completed && tally.count != 0 &&
           tally.count == tally.newest_ticket - stream.completed;
}

}  // namespace

bool has_finished(const record::Launch& launch, std::span<const record::Stream> streams) {
    if (launch.state == LaunchState::finished) return true;
    return launch.stream != record::overflow_stream && launch.ticket != 0 &&
           launch.ticket <= streams[launch.stream].completed;
}

Suspects find_suspects(std::span<const record::Launch> history, std::span<const record::Stream> streams,
                       std::uint64_t context) {
    Suspects suspects;
    std::map<std::size_t, Tally> tallies;
    for (const record::Launch& launch : history) {
        const bool was_sent = launch.state == LaunchState::issuing || launch.state == LaunchState::queued;
        if (!was_sent || has_finished(launch, streams)) continue;
        const record::Stream& stream = streams[launch.stream];
        Tally& tally = tallies[launch.stream];
        if (launch.ticket != 0)
            tally.count += 1 + std::min<std::uint64_t>(launch.skipped, launch.ticket - 1 - stream.completed);
        tally.newest_ticket = std::max(tally.newest_ticket, launch.ticket);
        const bool may_have_started = launch.behind_marker <= stream.completed;
        if (may_have_started && may_have_died(stream, launch.context, context)) suspects.launches.push_back(launch);
    }
    for (std::size_t slot = 0; slot < streams.size(); ++slot) {
        if (may_have_died(streams[slot], streams[slot].context, context) &&
            !is_accounted_for(streams[slot], tallies[slot]))
            suspects.is_complete = false;
    }
    return suspects;
}

}  // namespace cudiag

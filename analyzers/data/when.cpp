#include "analyzers/data/when.hpp"

#include <algorithm>
#include <ranges>

#include "support/text/text.hpp"

namespace cudiag {
namespace {

bool is_inside(const DataLoop& loop, const Site& site) {
    return std::ranges::any_of(site.python, [&](const Frame& frame) {
        return frame.function == loop.function && file_name(frame.file) == file_name(loop.file) &&
               frame.line >= loop.first_line && frame.line <= loop.last_line;
    });
}

// Of loops within loops, the one that last began a turn.
template <typename FindTurn>
std::optional<std::int64_t> batch_of_loop(const Companion& companion, const Site& site, FindTurn find_turn) {
    const DataLoop::Turn* latest = nullptr;
    for (const DataLoop& loop : companion.loops) {
        const DataLoop::Turn* turn = is_inside(loop, site) ? find_turn(loop.turns) : nullptr;
        if (turn != nullptr && turn->batch >= 0 &&
            (latest == nullptr || turn->launches_before > latest->launches_before))
            latest = turn;
    }
    return latest != nullptr ? std::optional(latest->batch) : std::nullopt;
}

std::optional<std::int64_t> batch_at(const Companion& companion, const Launch& launch) {
    if (launch.repeats != 1) return std::nullopt;
    return batch_of_loop(companion, launch.site, [&](const std::vector<DataLoop::Turn>& turns) {
        const auto next = std::ranges::lower_bound(turns, launch.number, {}, &DataLoop::Turn::launches_before);
        return next != turns.begin() ? &*std::prev(next) : nullptr;
    });
}

// An exception ends the loop that it leaves, with no launch in between.
std::optional<std::int64_t> batch_at_end(const Evidence& evidence, const Site& site) {
    const std::uint64_t launches = evidence.recent_launches.empty() ? 0 : evidence.recent_launches.back().number;
    return batch_of_loop(evidence.companion, site, [&](const std::vector<DataLoop::Turn>& turns) {
        if (turns.empty()) return static_cast<const DataLoop::Turn*>(nullptr);
        const bool was_left = turns.size() > 1 && turns.back().batch < 0 && turns.back().launches_before >= launches;
        return &turns[turns.size() - (was_left ? 2 : 1)];
    });
}

std::optional<std::int64_t> batch_of(const Origin& origin, const Evidence& evidence) {
    if (!origin.exact || origin.only_surfaced) return std::nullopt;
    if (evidence.fault) {
        const std::vector<Launch>& suspects = evidence.fault->suspects;
        const auto is_it = [&](const Launch& launch) { return launch.kernel.name == origin.kernel; };
        if (std::ranges::count_if(suspects, is_it) != 1) return std::nullopt;
        return batch_at(evidence.companion, *std::ranges::find_if(suspects, is_it));
    }
    const auto is_last_thing_done = [&](const FailedCall& call) {
        return !call.sequel.work_followed && call.site.user && origin.site.user &&
               call.site.user->line == origin.site.user->line && call.site.user->file == origin.site.user->file;
    };
    return std::ranges::any_of(evidence.failures, is_last_thing_done) ? batch_at_end(evidence, origin.site)
                                                                      : std::nullopt;
}

// Leaves them all if none qualifies.
template <typename Test>
void prefer(std::vector<const ValueSource*>& sources, Test test) {
    if (std::ranges::any_of(sources, test)) std::erase_if(sources, std::not_fn(test));
}

}  // namespace

const ValueSource* source_of_values(const Companion& companion, const Launch& launch, std::string_view usual_name) {
    using Source = const ValueSource*;
    std::vector<Source> sources;
    for (const ValueSource& source : companion.sources) {
        if (source.launch == launch.number) sources.push_back(&source);
    }
    if (sources.empty()) return nullptr;
    const std::optional<std::int64_t> in_loop = batch_at(companion, launch);
    prefer(sources, [](Source one) { return one->was_copied_there; });
    prefer(sources, [](Source one) { return one->was_copied; });
    prefer(sources, [&](Source one) { return one->batch == in_loop; });
    prefer(sources, [&](Source one) { return contains(one->name, usual_name); });
    // Of equal batches that were fetched ahead, the first would fail first.
    const Source first = *std::ranges::min_element(sources, {}, &ValueSource::batch);
    const auto agrees = [&](Source one) {
        if (one->pass != first->pass) return false;
        if (one->batch == first->batch) return one->sample == first->sample;
        return one->was_copied && one->name == first->name;
    };
    return std::ranges::all_of(sources, agrees) ? first : nullptr;
}

void say_when(Draft& draft, const Companion& companion, const Launch& launch, const ValueSource* source,
              std::uint64_t passed) {
    Origin& origin = draft.finding().origin;
    origin.batch = source != nullptr && source->batch ? source->batch : batch_at(companion, launch);
    origin.sample = source != nullptr ? source->sample : std::nullopt;
    std::vector<std::string> parts;
    if (origin.batch) {
        draft.set("batch", *origin.batch);
        if (origin.sample) draft.set("sample", *origin.sample);
        const bool is_of_subset = origin.sample && source->base_sample;
        if (is_of_subset) draft.fact("base_sample", *source->base_sample);
        const char* of_sample = is_of_subset ? "when.subset" : "when.sample";
        parts.push_back(draft.sentence(origin.sample ? of_sample : "when.batch"));
    }
    if (passed != 0) {
        const auto times = static_cast<std::int64_t>(passed);
        draft.fact("passed_before", passed);
        draft.set("batches", counted(times, "batch", "batches")).set("times", counted(times, "time"));
        parts.push_back(draft.sentence(origin.batch == times ? "when.batches_passed" : "when.passed"));
    }
    origin.when = join(parts, "; ");
}

void add_batch(Finding& finding, const Evidence& evidence) {
    const std::string& version = evidence.companion.unknown_pytorch;
    const bool would_know_more = finding.facts.contains("position") || finding.facts.contains("held_bytes");
    if (!version.empty() && would_know_more)
        finding.evidence.push_back(sentence("when.unknown_pytorch", {{"version", version}}));
    Origin& origin = finding.origin;
    if (!origin.when.empty()) return;
    origin.batch = batch_of(origin, evidence);
    if (origin.batch) origin.when = sentence("when.batch", {{"batch", std::to_string(*origin.batch)}});
}

}  // namespace cudiag

#include "analyzers/kernel/hang.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analyzers/common/draft.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::int64_t times_slower = 10;

std::string duration_of(std::int64_t milliseconds) {
    constexpr std::int64_t second = 1000, minute = 60 * second;
    if (milliseconds < second) return fmt::format("{} ms", milliseconds);
    if (milliseconds < 2 * minute) return fmt::format("{}.{} s", milliseconds / second, milliseconds % second / 100);
    return fmt::format("{} min", milliseconds / minute);
}

std::vector<Suspect> suspects_in(const Hang& hang) {
    std::vector<Suspect> suspects;
    const auto add = [&](const Kernel& kernel, const Site& site) {
        const auto same = std::ranges::find_if(suspects, [&](const Suspect& known) {
            return known.kernel == kernel.name &&
                   place_of(Site{.user = known.place}) == place_of(Site{.user = site.user});
        });
        if (same == suspects.end()) {
            suspects.push_back({kernel.name, site.user});
        } else {
            ++same->launches;
        }
    };
    for (const Launch& launch : hang.suspects) {
        if (!launch.graph) {
            add(launch.kernel, launch.site);
            continue;
        }
        for (const GraphKernel& held : launch.graph->kernels) add(held.kernel, held.site);
    }
    return suspects;
}

bool is_one_of_many(const Job& job) {
    return job.world_size > 1 ||
           std::ranges::any_of(job.communicators, [](const Communicator& one) { return one.size > 1; });
}

bool is_far_slower_than_before(const Hang& hang) {
    return hang.ran_ms && hang.timed_runs != 0 && *hang.ran_ms / times_slower > hang.longest_run_us / 1000;
}

std::string name_of_launch(const Launch& launch) {
    if (launch.graph) return sentence("hang.graph");
    return launch.kernel.name.empty() ? sentence("hang.some_kernel") : "`" + launch.kernel.name + "`";
}

void compare_with_earlier_runs(Draft& draft, const Hang& hang) {
    draft.fact("earlier_runs", hang.earlier_runs)
        .set("times", counted(static_cast<std::int64_t>(hang.earlier_runs), "time"));
    if (hang.timed_runs == 0) {
        draft.evidence(hang.earlier_runs == 0 ? "first_run" : "untimed");
        return;
    }
    const std::int64_t longest_ms = hang.longest_run_us / 1000 + 1;
    draft.fact("earlier_ms", longest_ms).set("earlier", duration_of(longest_ms)).set("timed", hang.timed_runs);
    draft.evidence(hang.timed_runs == hang.earlier_runs ? "before" : "before_in_part");
}

void explain_suspects(Draft& draft, const Evidence& evidence) {
    const Hang& hang = *evidence.hang;
    if (hang.suspects.front().graph) draft.fix("run_without_graph");
    if (hang.suspects.size() == 1) return;
    if (hang.has_markers) {
        draft.evidence("several_running");
    } else if (evidence.process.mode == Mode::off) {
        draft.evidence("no_markers").fix("run_in_sync_mode");
    } else {
        draft.evidence("markers_unread").fix("fix_run");
    }
}

}  // namespace

Finding analyze_hang(const Evidence& evidence) {
    const Hang& hang = *evidence.hang;
    const Launch& first = hang.suspects.front();
    const bool is_one_launch = hang.suspects.size() == 1 && hang.is_complete;
    const bool has_peers = is_one_of_many(evidence.job);
    const bool is_likely = is_one_launch && !has_peers && is_far_slower_than_before(hang);
    Draft draft(std::string(hang_cause), is_likely ? Confidence::likely : Confidence::possible);
    const bool is_exact = is_one_launch && !first.graph;
    draft.finding().origin = {first.site, first.graph ? "" : first.kernel.name, first.device, is_exact};
    if (!is_exact) draft.finding().suspects = suspects_in(hang);

    draft.set("kernel", name_of_launch(first))
        .set("waited", duration_of(hang.waited_ms))
        .set("pid", evidence.process.pid);
    if (hang.ran_ms && is_one_launch) {
        draft.fact("ran_ms", *hang.ran_ms).set("ran", duration_of(*hang.ran_ms)).summary("summary_ran");
    } else {
        draft.summary(is_one_launch ? "summary_running" : "summary_several");
    }
    if (hang.waited_ms > 0) draft.fact("waited_ms", hang.waited_ms);
    draft.evidence(hang.waited_ms > 0 ? "waited_for" : "queue_full");
    if (is_one_launch) compare_with_earlier_runs(draft, hang);
    if (has_peers) draft.evidence("peers").fix("fix_peers");

    const bool is_frameworks = !first.site.operation.empty() && !first.site.is_compiled;
    draft.fix(is_frameworks ? "fix_operation" : "fix");
    explain_suspects(draft, evidence);
    if (evidence.job.moment == Moment::stalled && !is_frameworks) draft.fix("fix_debugger");
    if (!is_likely) draft.fix("fix_stall");
    return draft.finding();
}

std::string note_on_killed_wait(const Evidence& evidence) {
    const Launch& first = evidence.hang->suspects.front();
    return sentence("hang.killed", {{"pid", std::to_string(evidence.process.pid)},
                                    {"kernel", name_of_launch(first)},
                                    {"place", place_of(first.site)}});
}

}  // namespace cudiag

#include "analyzers/culprit/culprit.hpp"

#include <algorithm>
#include <span>

#include "analyzers/culprit/lapses.hpp"
#include "analyzers/culprit/launch.hpp"
#include "analyzers/dump/dump.hpp"
#include "names/sanitizer.hpp"
#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

std::string name_of_candidate(const Candidate& candidate) {
    if (candidate.kernel == nullptr) return "a kernel of a CUDA graph";
    return candidate.kernel->name.empty() ? "a kernel with no known name" : candidate.kernel->name;
}

bool is_replayed(const Candidate& candidate) { return candidate.launch->graph.has_value(); }

bool is_same_call(const Site& one, const Site& other) {
    const auto parts = [](const Site& site) {
        return std::tuple(site.user ? site.user->column : 0, site.user ? site.user->end_column : 0, site.layer.path,
                          place_of(Site{.user = site.library}), place_of(Site{.user = site.forward}),
                          place_of(Site{.user = site.fused.empty() ? std::nullopt : site.fused[0].place}));
    };
    const auto place = [](const Frame& frame) { return place_of(frame); };
    return parts(one) == parts(other) && std::ranges::equal(one.callers, other.callers, {}, place, place);
}

void add(std::vector<Candidate>& candidates, const Candidate& added) {
    const auto same = std::ranges::find_if(candidates, [&](const Candidate& known) {
        return known.kernel != nullptr && added.kernel != nullptr && !added.kernel->mangled.empty() &&
               known.kernel->mangled == added.kernel->mangled && place_of(*known.site) == place_of(*added.site) &&
               known.launch->device == added.launch->device && is_replayed(known) == is_replayed(added) &&
               known.launch->index_limit == added.launch->index_limit && !known.launch->scan && !added.launch->scan;
    });
    if (same == candidates.end()) {
        candidates.push_back(added);
    } else {
        same->launches += added.launches;
        same->is_one_call = same->is_one_call && is_same_call(*same->site, *added.site);
    }
}

std::vector<Candidate> candidates_in(const std::vector<Launch>& launches) {
    std::vector<Candidate> candidates;
    for (const Launch& launch : launches) {
        if (!launch.graph) {
            add(candidates, {&launch, &launch.kernel, &launch.site, launch.repeats});
            continue;
        }
        for (const GraphKernel& held : launch.graph->kernels)
            add(candidates, {&launch, &held.kernel, &held.site, launch.repeats});
        if (!launch.graph->is_complete) add(candidates, {&launch, nullptr, &launch.site, launch.repeats});
    }
    return candidates;
}

// False, with nothing changed, if none would be left.
template <typename Predicate>
bool keep_only(std::vector<Candidate>& candidates, const Predicate& predicate) {
    if (std::ranges::none_of(candidates, predicate)) return false;
    std::erase_if(candidates, std::not_fn(predicate));
    return true;
}

bool is_a_copy(const Candidate& candidate) { return candidate.kernel != nullptr && is_copy(candidate.kernel->mangled); }

bool rarely_faults(const Candidate& candidate) {
    return is_a_copy(candidate) || (candidate.kernel != nullptr && is_collective(candidate.kernel->mangled));
}

// The driver checks a copy's ranges at the call, so it goes astray only if their memory goes away. It runs none of
// the program's code.
bool is_innocent_copy(const Candidate& candidate, const Status& fault) {
    constexpr int first_of_code = 714, last_of_code = 718;  // from a stack error to a bad program counter
    if (!is_a_copy(candidate)) return false;
    if (fault.code == status::illegal_address) return candidate.launch->has_sound_ends;
    return fault.code == status::device_assert || (fault.code >= first_of_code && fault.code <= last_of_code);
}

bool names(const Assertion& assertion, const Candidate& candidate) {
    return candidate.kernel != nullptr && !assertion.function.empty() &&
           base_name(assertion.function) == base_name(demangle(candidate.kernel->mangled));
}

const char* fix_for_graph(const Evidence& evidence) { return evidence.dump ? "run_without_graph" : "dump.fix_dump"; }

// Other programs' faults arrive there as this one's.
bool is_shared_through_mps(const Evidence& evidence) {
    const std::vector<Gpu> gpus = evidence.machine.visible.value_or(std::vector<Gpu>());
    // Drivers up to 535 do not say, but the server is then among the GPU's processes.
    const auto is_server = [&](const GpuProcess& one) {
        return contains(one.name, "nvidia-cuda-mps") && std::ranges::count(gpus, one.gpu_uuid, &Gpu::uuid) != 0;
    };
    return std::ranges::any_of(gpus, &Gpu::uses_mps) ||
           std::ranges::any_of(evidence.machine.processes.value_or(std::vector<GpuProcess>()), is_server);
}

}  // namespace

Culprit::Culprit(const Evidence& evidence)
    : evidence_(evidence),
      fault_(*evidence.fault),
      candidates_(candidates_in(fault_.suspects)),
      list_is_complete_(fault_.history_is_complete),
      may_be_foreign_(is_shared_through_mps(evidence)) {
    std::ranges::stable_partition(candidates_, std::not_fn(rarely_faults));
    const auto is_innocent = [&](const Candidate& one) { return is_innocent_copy(one, fault_.status); };
    if (!keep_only(candidates_, std::not_fn(is_innocent))) {
        // Only such copies are left. They stay on the list if a copy can raise this fault at all.
        if (fault_.status.code != status::illegal_address) candidates_.clear();
        has_no_cause_in_sight_ = is_guess_ = true;
    }
    if (const GpuException* exception = dumped_exception(evidence)) use_dump(exception->in);
    if (fault_.status.code != status::device_assert) return;
    if (evidence.output) use_assertions(evidence.output->assertions);
    const auto has_bad_values = [](const Candidate& candidate) { return candidate.launch->scan.has_value(); };
    if (candidates_.size() > 1 && assertion_ == nullptr && keep_only(candidates_, has_bad_values)) is_guess_ = true;
}

void Culprit::use_dump(const DumpedKernel& dumped) {
    if (dumped.kernel.mangled.empty()) return;
    dumped_ = &dumped;
    may_be_foreign_ = false;
    const auto may_be_it = [&](const Candidate& one) {
        return one.kernel == nullptr || one.kernel->mangled.empty() || one.kernel->mangled == dumped.kernel.mangled;
    };
    keep_only(candidates_, may_be_it);
    keep_only(candidates_, [&](const Candidate& one) { return one.launch->device == dumped.device; });
    // Of a graph's nodes, and of all but the first launch from one place, the shape is not known.
    const auto may_have_shape = [&](const Candidate& one) {
        const record::LaunchShape& shape = one.launch->shape;
        return is_replayed(one) || one.launches > 1 || shape.grid[0] == 0 ||
               (shape.grid == dumped.shape.grid && shape.block == dumped.shape.block);
    };
    if (dumped.shape.grid[0] != 0) keep_only(candidates_, may_have_shape);
}

void Culprit::use_assertions(const std::vector<Assertion>& assertions) {
    // Other processes write to the same stderr, so of several assertions only one that fits is taken.
    for (const Assertion& assertion : assertions) {
        if (std::ranges::none_of(candidates_, [&](const Candidate& one) { return names(assertion, one); })) continue;
        keep_only(candidates_, [&](const Candidate& one) { return one.kernel == nullptr || names(assertion, one); });
        assertion_ = &assertion;
        may_be_foreign_ = false;
        return;
    }
    if (assertions.size() == 1) assertion_ = &assertions.front();
}

const Candidate* Culprit::exact() const {
    const bool is_alone = candidates_.size() == 1 && list_is_complete_ && !is_guess_ && !may_be_foreign_;
    if (!is_alone) return nullptr;
    const Candidate& only = candidates_.front();
    if (is_a_copy(only) && !only.launch->has_returned) return nullptr;
    return only.kernel != nullptr && (!only.kernel->mangled.empty() || only.site->user) ? &only : nullptr;
}

const Candidate* Culprit::likeliest() const {
    if (candidates_.empty() || !list_is_complete_) return nullptr;
    const bool stands_out =
        candidates_.size() == 1 || (!rarely_faults(candidates_[0]) && rarely_faults(candidates_[1]));
    return stands_out ? &candidates_.front() : nullptr;
}

std::vector<const Launch*> Culprit::launches_of(const Candidate& candidate) const {
    std::vector<const Launch*> found;
    if (candidate.kernel == nullptr) return found;
    for (const Launch& one : is_replayed(candidate) ? candidate.launch->graph->nodes : fault_.suspects) {
        if (one.graph || one.kernel.mangled != candidate.kernel->mangled || one.device != candidate.launch->device)
            continue;
        const bool has_no_place = is_replayed(candidate) && !one.site.user;
        if (has_no_place || place_of(one.site) == place_of(*candidate.site)) found.push_back(&one);
    }
    return found;
}

const Launch* Culprit::likeliest_launch() const {
    const Candidate* one = likeliest();
    if (one == nullptr) return nullptr;
    if (chosen_ != nullptr || !is_replayed(*one)) return chosen_ != nullptr ? chosen_ : one->launch;
    const std::vector<const Launch*> nodes = launches_of(*one);
    return nodes.size() == 1 && one->launch->graph->has_all_nodes ? nodes.front() : nullptr;
}

void Culprit::narrow_to(Candidate candidate, const Launch& launch) {
    const auto has_it = [&](const Candidate& one) { return std::ranges::count(launches_of(one), &launch) != 0; };
    prefer(has_it);
    chosen_ = &launch;
    if (is_replayed(candidate)) return;
    // Its callers and its place in a model are its own, where the launches that it was listed with had others.
    is_guess_ = is_guess_ || !candidate.is_one_call;
    candidates_ = {{&launch, &launch.kernel, &launch.site, launch.repeats}};
}

bool Culprit::is_copy() const { return !candidates_.empty() && std::ranges::all_of(candidates_, is_a_copy); }

void Culprit::prefer(const std::function<bool(const Candidate&)>& fits) {
    const std::size_t before = candidates_.size();
    keep_only(candidates_, fits);
    is_guess_ = is_guess_ || candidates_.size() < before;
}

Draft Culprit::draft(const std::string& cause, Confidence confidence) const {
    Draft draft(cause, may_be_foreign_ ? std::max(confidence, Confidence::likely) : confidence);
    Finding& finding = draft.finding();
    const auto in_first_launch = [&](const Candidate& candidate) {
        return candidate.launch == candidates_.front().launch;
    };
    if (const Candidate* one = likeliest()) {
        const bool has_place = one->site->user || !one->launch->graph;
        finding.origin = {has_place ? *one->site : one->launch->site, one->kernel != nullptr ? one->kernel->name : "",
                          one->launch->device, exact() != nullptr};
        if (!one->is_one_call) keep_only_users_line(finding.origin.site);
    } else if (!candidates_.empty() && list_is_complete_ && std::ranges::all_of(candidates_, in_first_launch)) {
        finding.origin = {.site = candidates_.front().launch->site, .device = candidates_.front().launch->device};
    } else if (!fault_.consequences.empty()) {
        const FailedCall& surfaced = fault_.consequences.front();
        finding.origin = {.site = surfaced.site, .device = surfaced.device, .only_surfaced = true};
        keep_only_users_line(finding.origin.site);
        finding.origin.site.operation.clear();
    }
    for (const Candidate& candidate : candidates_) {
        if (exact() == nullptr)
            finding.suspects.push_back({name_of_candidate(candidate), candidate.site->user, candidate.launches});
    }
    for (const FailedCall& call : fault_.consequences) {
        const bool blames_memory = contains_any(call.status.name, {"ALLOC", "NOT_INITIALIZED"});
        finding.consequences.push_back({call.function, call.status, call.site.user, call.detail,
                                        blames_memory ? draft.sentence("not_memory") : ""});
    }
    name_kernel(draft);
    const Process& process = evidence_.process;
    constexpr std::int64_t larger = 10;
    draft.set("deadline", process.deadline_ms).set("longer_deadline", larger * process.deadline_ms);
    draft.set("scanned", process.scan_mib).set("more_scanned", larger * process.scan_mib);
    return draft.set("status", describe(fault_.status));
}

void Culprit::name_kernel(Draft& draft) const {
    Origin& origin = draft.finding().origin;
    const Kernel* proved = exact() != nullptr ? exact()->kernel : nullptr;
    if (dumped_ != nullptr) {
        proved = &dumped_->kernel;
        origin.kernel = proved->name;
        if (origin.device < 0) origin.device = dumped_->device;
    }
    const bool has_name = proved != nullptr && !origin.kernel.empty();
    const char* unnamed = is_copy() && !has_no_cause_in_sight_ ? "a copy" : "a kernel";
    const bool says_more = !origin.site.operation.empty() && is_generic_kernel(origin.kernel);
    draft.set("kernel", has_name ? "`" + (says_more ? origin.site.operation : origin.kernel) + "`" : unnamed);
    draft.set("kernel_filter",
              has_name && !is_copy() ? " --kernel-name " + shell_quoted(sanitizer_filter(*proved)) : "");
}

void Culprit::describe_graph(Draft& draft) const {
    constexpr std::size_t most_listed = 8;
    const auto replayed = std::ranges::find_if(candidates_, is_replayed);
    if (replayed == candidates_.end()) return;
    const Launch& launch = *replayed->launch;
    std::vector<std::string> kernels;
    for (const GraphKernel& held : launch.graph->kernels) {
        if (std::ranges::count(kernels, held.kernel.name) == 0) kernels.push_back(held.kernel.name);
    }
    draft.fact("graph_launched_at", place_of(launch.site));
    if (kernels.empty()) {
        draft.evidence("unknown_graph");
        return;
    }
    const bool is_built = launch.graph->is_built;
    draft.fact(is_built ? "graph_instantiated_at" : "graph_captured_at", place_of(launch.graph->capture));
    draft.fact("graph_kernels", kernels);
    std::string listed = join(std::span(kernels).first(std::min(kernels.size(), most_listed)));
    if (kernels.size() > most_listed) listed += ", " + std::to_string(kernels.size() - most_listed) + " more";
    draft.set("listed", listed).evidence(is_built ? "built_graph" : "graph");
    if (!launch.graph->is_complete) draft.evidence("lapse.graph_in_part");
}

Finding Culprit::finish(Draft& draft) const {
    const Origin& origin = draft.finding().origin;
    if (!origin.site.autograd_node.empty() && !origin.only_surfaced && !origin.site.is_recomputation) {
        draft.fact("autograd_node", origin.site.autograd_node).evidence("backward");
        if (!origin.site.forward && !origin.site.is_compiled && exact() != nullptr &&
            origin.site.autograd_node != "AccumulateGrad")
            draft.evidence("no_forward");
    }
    if (const Launch* launch = likeliest_launch()) describe_launch(draft, *launch, likeliest()->launches);
    describe_graph(draft);
    const auto says_cuda_error = [](const FailedCall& call) { return uses_cuda_codes(call.status.library); };
    // No call has returned the status of a fault that only a dump shows.
    const bool has_status = !fault_.consequences.empty() || dumped_exception(evidence_) == nullptr;
    if (has_status && std::ranges::none_of(fault_.consequences, says_cuda_error)) draft.evidence("context_fault");
    if (const Candidate* one = likeliest()) explain_gaps(draft, evidence_, *one->launch);
    if (dumped_ != nullptr) {
        explain_dumped_launch(draft);
    } else if (exact() == nullptr) {
        explain_suspects(draft);
    }
    if (const std::string& layer = evidence_.process.layer_ahead; !layer.empty()) {
        draft.fact("layer", layer).set("layer", file_name(layer));
        draft.evidence("lapse.layer_ahead").fix("lapse.fix_layer_ahead");
    }
    return draft.finding();
}

void Culprit::explain_dumped_launch(Draft& draft) const {
    if (!list_is_complete_) draft.evidence("lapse.history_lost");
    if (candidates_.size() > 1) {
        draft.evidence("dump.several_places");
        if (std::ranges::any_of(candidates_, is_replayed)) {
            draft.fix("dump.fix_place");
        } else if (evidence_.process.mode != Mode::sync) {
            draft.fix("run_in_sync_mode");
        }
    } else if (evidence_.process.pid != 0 && likeliest() != nullptr && likeliest()->launch->number == 0) {
        draft.evidence("dump.unseen_launch");
    }
}

void Culprit::explain_suspects(Draft& draft) const {
    if (likeliest() != nullptr && candidates_.size() > 1) {
        std::vector<std::string> others;
        for (const Candidate& other : std::span(candidates_).subspan(1)) {
            if (std::ranges::count(others, name_of_candidate(other)) == 0) others.push_back(name_of_candidate(other));
        }
        draft.set("others", join(others)).evidence("lapse.rarely_faults");
    }
    if (!list_is_complete_) draft.evidence("lapse.history_lost");
    if (candidates_.empty() && list_is_complete_ && !may_be_foreign_ && evidence_.process.layer_ahead.empty())
        draft.evidence("lapse.no_suspects");
    if (is_copy() && has_no_cause_in_sight_) {
        draft.evidence("lapse.sound_copy");
    } else if (is_copy() && !candidates_.back().launch->has_returned) {
        draft.evidence("lapse.copy_may_be_witness");
    }
    if (may_be_foreign_) draft.evidence("lapse.mps").fix("lapse.fix_mps");
    if (std::ranges::any_of(candidates_, is_replayed) && (candidates_.size() > 1 || !may_be_foreign_))
        draft.fix(fix_for_graph(evidence_));
    std::vector<const Launch*> doubted;
    for (const Candidate& candidate : candidates_in(fault_.suspects)) {
        if (!is_innocent_copy(candidate, fault_.status) || is_copy()) doubted.push_back(candidate.launch);
    }
    if (std::ranges::any_of(doubted, [&](const Launch* one) { return one != doubted.front(); })) {
        explain_doubt(draft, evidence_.process, doubted);
    } else if (!list_is_complete_ && evidence_.process.mode != Mode::sync) {
        draft.fix("run_in_sync_mode");
    }
}

}  // namespace cudiag

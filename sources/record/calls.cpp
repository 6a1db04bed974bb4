#include "sources/record/calls.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "names/statuses.hpp"
#include "names/symbols.hpp"
#include "sources/record/call_sites.hpp"
#include "sources/record/memory.hpp"
#include "sources/record/suspects.hpp"
#include "sources/stack/user_code.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_suspects = 2000;
constexpr std::size_t most_examined = 64;
constexpr std::size_t most_consequences = 6;
constexpr std::size_t recent_launch_count = 20;

// An optimiser may make several calls of one line.
bool is_same_line(const Frame& one, const Frame& other) {
    return one.line != 0 && one.line == other.line && one.file == other.file;
}

bool is_same_place(const Site& one, const Site& other) {
    const auto is_alike = [](const Frame& a, const Frame& b) { return a.line == b.line && a.file == b.file; };
    return one.python.empty() && other.python.empty() && one.user && other.user &&
           is_same_line(*one.user, *other.user) && std::ranges::equal(one.native, other.native, is_alike);
}

class CallReader {
public:
    CallReader(const RecordView& view, RecordSites& sites)
        : view_(view), sites_(sites), calls_(view, sites), memory_(view, sites) {}

    std::vector<FailedCall> failures() {
        std::vector<FailedCall> calls;
        std::set<std::pair<std::uint32_t, int>> seen;
        for (const record::Failure& failure : view_.failures()) {
            if (failure.nested != 0 || (failure.context_status != 0 && view_.fault() != nullptr)) continue;
            const bool is_new = seen.emplace(failure.thread, failure.status).second;
            if (is_new || !is_check(view_.text(failure.function))) calls.push_back(call(failure));
        }
        return calls;
    }

    Fault fault(const record::Failure& first) {
        Fault fault{.status = status_of(Library::runtime, first.context_status), .consequences = consequences(first)};
        fault.position = first.last;
        fault.work_followed = first.last <= view_.header().failures_before_last_work;
        fault.pageable_is_legal = view_.data().memory.pageable_is_legal != 0;
        fault.has_all_allocations = view_.data().memory.lost_count == 0;
        // A launch can only be for the current context, but a wait may be for another GPU's stream.
        Suspects suspects = find_suspects(history(), view_.data().streams, first.is_launch != 0 ? first.context : 0);
        std::map<std::array<record::Ref, 5>, std::size_t> positions;
        std::vector<record::InModel> models;
        for (const record::Launch& recorded : suspects.launches) {
            const std::array key{recorded.kernel, recorded.graph, recorded.site.native, recorded.site.python,
                                 recorded.scan};
            if (const auto known = positions.find(key); known != positions.end()) {
                ++fault.suspects[known->second].repeats;
                fault.suspects[known->second].lapses |= recorded.lapses;
                Site& site = fault.suspects[known->second].site;
                if (models[known->second].layer != recorded.model.layer) site.layer = {};
                if (models[known->second].forward != recorded.model.forward) keep_only_users_line(site);
            } else if (positions.size() < most_suspects) {
                positions[key] = fault.suspects.size();
                models.push_back(recorded.model);
                fault.suspects.push_back(launch(recorded));
                if (fault.suspects.size() > most_examined) continue;
                memory_.read_arguments(recorded, fault.suspects.back());
                if (view_.parameters_of(recorded) != nullptr) count_from_place(recorded, fault.suspects.back());
            } else {
                suspects.is_complete = false;
            }
        }
        const bool has_whole_history = view_.launches().size() >= std::min<std::uint64_t>(view_.header().launch_count,
                                                                                          view_.data().launches.size());
        fault.history_is_complete =
            suspects.is_complete && (has_whole_history || !(view_.is_cut() || view_.is_damaged()));
        return fault;
    }

    std::vector<Launch> recent_launches() {
        std::vector<Launch> launches;
        for (const record::Launch& recorded : std::views::reverse(history())) {
            if (recorded.state <= record::LaunchState::finished) launches.push_back(launch(recorded));
            if (launches.size() == recent_launch_count) break;
        }
        std::ranges::reverse(launches);
        return launches;
    }

    std::vector<Launch> launches(std::span<const record::Launch> recorded) {
        std::vector<Launch> all;
        for (const record::Launch& one : recorded) all.push_back(launch(one));
        return all;
    }

    std::optional<HostCrash> host_crash() {
        const record::HostCrash& crash = view_.header().crash;
        if (crash.address == 0 || crash.access > record::Access::write) return std::nullopt;
        return HostCrash{crash.address, crash.access, sites_.site(crash.site),
                         memory_.describe(crash.allocation, crash.allocation.freed != 0, -1)};
    }

private:
    std::span<const record::Launch> history() const {
        const auto& all = view_.launches();
        if (view_.fault() == nullptr) return all;
        return {all.begin(),
                std::ranges::upper_bound(all, view_.header().launches_before_fault, {}, &record::Launch::number)};
    }

    Kernel kernel(record::Ref ref) const {
        const std::string name = view_.text(ref);
        return kernel_from_symbol(is_copy(name) ? documented_name(name) : name);
    }

    // One place can have several stacks, as in an unrolled loop, and the shim counts each stack in each thread.
    void count_from_place(const record::Launch& recorded, Launch& launch) {
        std::map<std::array<std::uint32_t, 3>, std::uint64_t> counts;
        for (const record::Launch& earlier : history()) {
            if (earlier.number > recorded.number || earlier.kernel != recorded.kernel) continue;
            if (earlier.site.python != recorded.site.python || earlier.state == record::LaunchState::replaced) continue;
            std::uint64_t& count = counts[{earlier.site.native, earlier.site.python, earlier.thread}];
            const record::Parameters* kept = has_lost_history() ? view_.parameters_of(earlier) : nullptr;
            count = std::max(count + 1, kept != nullptr ? kept->nth : 0);
        }
        launch.may_be_later = has_lost_history() || counts.size() > most_examined;
        for (const auto& [key, count] : counts) {
            const bool is_same = key[0] == recorded.site.native ||
                                 (counts.size() <= most_examined &&
                                  is_same_place(launch.site, sites_.site({key[0], key[1]}, launch.kernel.mangled)));
            if (is_same) launch.nth += count;
        }
    }

    bool has_lost_history() const { return view_.header().launch_count > view_.data().launches.size(); }

    // The failure and those beneath it, outermost first.
    std::vector<const record::Failure*> layers(const record::Failure& outer) const {
        std::vector<const record::Failure*> chain{&outer};
        const auto& all = view_.failures();
        for (constexpr std::size_t deepest = 8; chain.size() < deepest && chain.back()->inner != 0;) {
            const auto inner = std::ranges::find(all, chain.back()->inner, &record::Failure::first);
            if (inner == all.end()) break;
            chain.push_back(&*inner);
        }
        return chain;
    }

    // Each layer knows other things of one call.
    void take_what_is_new(const record::Failure& layer, FailedCall& call) {
        if (layer.limits.most_threads != 0) call.limits = layer.limits;
        if (const record::CaptureInProgress& capture = layer.capture; capture.id != 0)
            call.capture = {capture.id, sites_.site(capture.site), capture.thread, capture.rivals != 0};
        if (call.kernel.mangled.empty() && uses_cuda_codes(layer.library)) call.kernel = kernel(layer.kernel);
        if (!call.code && layer.image != 0) call.code = sites_.code_at(layer.image);
        if (call.detail.empty()) call.detail = view_.text(layer.detail);
        if (layer.shape.block != decltype(layer.shape.block){} || layer.shape.grid != decltype(layer.shape.grid){})
            call.shape = layer.shape;
    }

    Sequel sequel(const record::Failure& failure, const FailedCall& call) {
        const record::Sequel& recorded = failure.sequel;
        Sequel sequel{.work_followed = failure.last <= view_.header().failures_before_last_work,
                      .thread_went_on = recorded.thread_went_on != 0,
                      .place_succeeded = recorded.place_succeeded != 0,
                      .subject_succeeded = recorded.subject_succeeded != 0,
                      .was_cleared = recorded.was_cleared != 0,
                      .was_returned_late = recorded.was_returned_late != 0};
        if (recorded.check.native != 0) sequel.check = sites_.site(recorded.check);
        if (recorded.next_success.native == 0 || sequel.place_succeeded) return sequel;
        const Site next = sites_.site(recorded.next_success);
        sequel.place_succeeded = is_same_place(call.site, next);
        sequel.line_succeeded = call.site.user && next.user && is_same_line(*call.site.user, *next.user);
        return sequel;
    }

    FailedCall call(const record::Failure& failure) {
        FailedCall call{.function = documented_name(view_.text(failure.function)),
                        .status = status_of(failure.library, failure.status),
                        .count = failure.count,
                        .position = failure.last,
                        .arguments = {failure.arguments.begin(), failure.arguments.begin() + failure.argument_count},
                        .device = failure.device,
                        .visible_devices = view_.variable(failure.visible_devices),
                        .free_bytes = failure.free_bytes,
                        .total_bytes = failure.total_bytes,
                        .is_launch = failure.is_launch != 0};
        if (call.function.empty()) call.function = "a CUDA call";
        call.thread = failure.thread;
        call.limits = failure.limits;
        if (failure.total_bytes != 0) call.holdings = memory_.holdings_of(failure);
        if (failure.context_status == 0) call.pointers = memory_.pointers_of(failure, call.function);
        for (const record::Failure* layer : layers(failure)) {
            if (layer != &failure) call.beneath.push_back(status_of(layer->library, layer->status));
            take_what_is_new(*layer, call);
        }
        call.site = calls_.of(failure, call.kernel.mangled);
        // A static runtime is seen only by its driver calls, and its launch fails when it loads the code.
        if (failure.image != 0 && is_inside_launch(call.site.native)) call.is_launch = true;
        if (call.is_launch && call.function == "cudaGetKernel") call.function = "cudaLaunchKernel";  // its first step
        if (call.is_launch && call.kernel.mangled.empty())
            call.kernel = kernel_from_symbol(kernel_of_stub(call.site.native));
        call.sequel = sequel(failure, call);
        return call;
    }

    std::vector<FailedCall> consequences(const record::Failure& first) {
        std::vector<FailedCall> calls;
        std::set<std::pair<std::string, int>> seen;
        for (const record::Failure& failure : view_.failures()) {
            const std::string function = documented_name(view_.text(failure.function));
            if (failure.nested != 0 || failure.context_status == 0 || (is_check(function) && !calls.empty())) continue;
            if (calls.size() < most_consequences && seen.emplace(function, failure.status).second)
                calls.push_back(call(failure));
        }
        if (calls.empty() && view_.fault() != nullptr) calls.push_back(call(first));
        return calls;
    }

    Graph graph(record::Ref ref) {
        const auto recorded = view_.value<record::Graph>(ref);
        if (!recorded) return {};
        Graph graph{.capture = sites_.site(recorded->capture), .is_built = recorded->is_built != 0};
        for (const auto& held : view_.list<record::CapturedKernel>(recorded->kernels)) {
            const Kernel named = kernel(held.kernel);
            graph.kernels.push_back({named, sites_.site(held.site, named.mangled)});
        }
        graph.is_complete = recorded->left_out == 0 && !graph.kernels.empty();
        return graph;
    }

    Launch launch(const record::Launch& recorded) {
        Launch launch{.number = recorded.number,
                      .kernel = kernel(recorded.kernel),
                      .shape = recorded.shape,
                      .device = recorded.device,
                      .stream = recorded.stream_handle,
                      .thread = recorded.thread,
                      .finished = has_finished(recorded, view_.data().streams),
                      .scan = view_.value<record::ValueScan>(recorded.scan)};
        launch.site = calls_.of(recorded, launch.kernel.mangled);
        launch.has_marker = recorded.has_marker != 0;
        launch.has_returned = recorded.state != record::LaunchState::issuing;
        launch.lapses = recorded.lapses;
        if (recorded.index_limit >= 0) launch.index_limit = recorded.index_limit;
        if (recorded.work == record::Work::graph) launch.graph = graph(recorded.graph);
        return launch;
    }

    const RecordView& view_;
    RecordSites& sites_;
    CallSites calls_;
    MemoryMap memory_;
};

}  // namespace

void read_calls(const RecordView& view, RecordSites& sites, bool has_faulted, Evidence& evidence) {
    CallReader reader(view, sites);
    evidence.failures = reader.failures();
    evidence.recent_launches = reader.recent_launches();
    if (const record::Failure* first = view.fault()) evidence.fault = reader.fault(*first);
    if (has_faulted && !evidence.fault) evidence.fault = reader.fault({.last = UINT64_MAX});
    evidence.host_crash = reader.host_crash();
}

std::vector<Launch> read_launches(const RecordView& view, RecordSites& sites,
                                  std::span<const record::Launch> recorded) {
    return CallReader(view, sites).launches(recorded);
}

}  // namespace cudiag

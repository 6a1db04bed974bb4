#include "sources/record/job.hpp"

#include <ranges>
#include <set>

#include "names/archs.hpp"
#include "sources/record/call_sites.hpp"
#include "sources/record/files.hpp"
#include "sources/stack/pytorch_frames.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::int64_t near_time_limit_ms = 120'000;  // Slurm looks twice a minute
constexpr std::size_t most_unfinished = 8;
constexpr std::size_t paced_collectives = 16;
constexpr std::size_t start_up_collectives = 64;

std::int64_t signed_count(std::uint64_t count) { return static_cast<std::int64_t>(count & (UINT64_MAX >> 2)); }

// In the order of ncclDataType_t, from 1.
std::string type_name(std::uint32_t type) {
    constexpr std::array names{"",        "int8",    "uint8",   "int32",    "uint32",     "int64",     "uint64",
                               "float16", "float32", "float64", "bfloat16", "float8e4m3", "float8e5m2"};
    return type < names.size() ? names.at(type) : "";
}

class JobReader {
public:
    JobReader(const RecordView& view, RecordSites& sites) : view_(view), job_(view.data().job), sites_(sites) {
        for (const record::Collective& one : job_.collectives) {
            if (one.position != 0 && one.stream < view.data().streams.size()) history_.push_back(&one);
        }
        std::ranges::sort(history_, {}, &record::Collective::position);
    }

    std::vector<Communicator> communicators() {
        std::vector<Communicator> all;
        for (const record::Communicator& one : job_.communicators) {
            if (one.serial != 0 && one.state <= record::Membership::closed) all.push_back(communicator(one));
        }
        return all;
    }

    std::int64_t pace_ms() const {
        return longest_pause_from(std::max(history_.size(), paced_collectives) - paced_collectives);
    }

    // The first steps compile, and load data.
    std::int64_t longest_pause_ms() const { return longest_pause_from(start_up_collectives); }

    std::optional<Frame> last_launch() {
        for (const record::Launch& launch : std::views::reverse(view_.launches())) {
            const std::string kernel = view_.text(launch.kernel);
            if (!is_collective(kernel) && !is_copy(kernel)) return place_of(launch.site, kernel);
        }
        return std::nullopt;
    }

private:
    static std::int64_t time_of(const record::Collective& one) { return std::max<std::int64_t>(one.enqueued_ms, 0); }

    std::int64_t longest_pause_from(std::size_t first) const {
        std::int64_t longest = 0;
        for (std::size_t at = first + 1; at < history_.size(); ++at)
            longest = std::max(longest, time_of(*history_[at]) - time_of(*history_[at - 1]));
        return longest;
    }

    // Python's frames need no debug information, which is slow to read.
    std::optional<Frame> place_of(record::Site site, const std::string& kernel = "") {
        if (site.python == 0) return sites_.site(site, kernel).user;
        return sites_.site({0, site.python}).user;
    }

    bool has_finished(const record::Collective& one) const {
        return one.ticket != 0 && one.ticket <= view_.data().streams[one.stream].completed;
    }

    Collective collective(const record::Collective& one, bool finished) {
        const Site site = CallSites(view_, sites_).of(one);
        return {.number = signed_count(one.number),
                .operation = view_.text(one.function),
                .elements = signed_count(one.elements),
                .peer = one.peer,
                .finished = finished,
                .place = site.user,
                .enqueued_ms = time_of(one),
                .is_ddps = is_called_by_ddp(site),
                .type = type_name(one.type)};
    }

    Communicator communicator(const record::Communicator& recorded) {
        Communicator one{.id = recorded.id != 0 ? std::to_string(recorded.id) : "",
                         .size = std::clamp(recorded.size, 0, largest_job),
                         .rank = recorded.rank,
                         .device = recorded.device,
                         .state = recorded.state,
                         .enqueued = signed_count(recorded.enqueued),
                         .creation = {.operation = view_.text(recorded.function),
                                      .place = place_of({recorded.native, recorded.python}),
                                      .enqueued_ms = std::max<std::int64_t>(recorded.created_ms, 0)}};
        std::vector<const record::Collective*> own;
        std::ranges::copy_if(history_, std::back_inserter(own),
                             [&](const record::Collective* call) { return call->communicator == recorded.serial; });
        // A communicator works in order, so one that has finished vouches for those before it.
        std::size_t finished = own.size();
        while (finished > 0 && !has_finished(*own[finished - 1])) --finished;
        for (std::size_t at = 0; at < own.size(); ++at) {
            if (at < finished) one.completed = std::max(one.completed, signed_count(own[at]->number));
            if ((at + 1 >= finished && at < finished + most_unfinished) || at + 1 == own.size())
                one.latest.push_back(collective(*own[at], at < finished));
        }
        return one;
    }

    const RecordView& view_;
    const record::Job& job_;
    RecordSites& sites_;
    std::vector<const record::Collective*> history_;
};

std::vector<UsedGpu> used_gpus(const RecordView& view, const Evidence& evidence) {
    std::set<int> devices;
    for (const record::Launch& launch : view.launches()) devices.insert(launch.device);
    for (const record::Failure& failure : view.failures()) devices.insert(failure.device);
    for (const Communicator& communicator : evidence.job.communicators) devices.insert(communicator.device);
    devices.erase(-1);
    const std::vector<Gpu> visible = evidence.machine.visible.value_or(std::vector<Gpu>());
    if (devices.empty() && visible.size() == 1) devices.insert(0);
    const std::vector<std::string> listed = split(evidence.visible_devices.at_init.value_or(""), ',');
    std::vector<UsedGpu> used;
    for (const int device : devices) {
        const auto at = static_cast<std::size_t>(device);
        if (at >= visible.size()) continue;
        used.push_back({device, at < listed.size() ? std::string(trim(listed[at])) : std::to_string(device),
                        visible[at].name, arch_name(visible[at].arch), visible[at].uuid});
    }
    return used;
}

// Workers of multiprocessing have a rank only in their communicator, or share that of the task that started them.
void take_rank_from_communicator(Evidence& evidence) {
    const std::vector<Communicator>& all = evidence.job.communicators;
    const auto largest = std::ranges::max_element(all, {}, &Communicator::size);
    if (largest == all.end() || largest->size <= evidence.job.world_size || largest->rank < 0) return;
    if (std::ranges::count(all, largest->id, &Communicator::id) > 1) return;  // one process drives several ranks
    if (evidence.job.world_size == 0 && evidence.process.rank > 0) return;
    if (evidence.process.rank != largest->rank) evidence.job.local_rank.reset();
    evidence.process.rank = largest->rank;
    evidence.job.world_size = largest->size;
}

}  // namespace

Placement placement_of(const RecordView& view) { return placement_from(view.variables(view.data().job.variables)); }

bool is_one_of_many(const RecordView& view) {
    const Placement placement = placement_of(view);
    return view.data().job.communicator_count != 0 || placement.world_size > 1 ||
           (placement.scheduler.empty() && (placement.rank || !placement.job_id.empty()));
}

void place(const Placement& placement, Evidence& evidence) {
    Job& job = evidence.job;
    job.id = placement.job_id;
    job.scheduler = placement.scheduler;
    job.world_size = placement.world_size;
    job.attempt = placement.attempt;
    job.is_at_time_limit =
        placement.time_limit_ms && std::abs(epoch_ms() - *placement.time_limit_ms) < near_time_limit_ms;
    job.local_rank = placement.local_rank;
    job.local_rank_variable = placement.local_rank_variable;
    if (placement.rank) evidence.process.rank = placement.rank;
    if (!placement.node.empty() && placement.node != evidence.process.host)
        job.hostname = std::exchange(evidence.process.host, placement.node);
}

void read_job(const RecordView& view, RecordSites& sites, Evidence& evidence) {
    const record::Job& recorded = view.data().job;
    Job& job = evidence.job;
    JobReader reader(view, sites);
    place(placement_of(view), evidence);
    job.communicators = reader.communicators();
    job.gpus = used_gpus(view, evidence);
    job.launch_count = signed_count(launches_in(view.data().streams));
    job.shared_memory_size = recorded.shared_memory_size;
    job.shared_memory_free = recorded.shared_memory_free;
    job.observed_ms = std::max<std::int64_t>(recorded.ended_ms, 0);
    job.pace_ms = reader.pace_ms();
    job.longest_pause_ms = reader.longest_pause_ms();
    if (recorded.is_member != 0) job.last_launch = reader.last_launch();
    take_rank_from_communicator(evidence);
}

}  // namespace cudiag

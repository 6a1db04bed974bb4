#include "sources/flight/flight_record.hpp"

#include <algorithm>
#include <set>

#include "sources/flight/plain_data.hpp"
#include "sources/stack/user_code.hpp"
#include "support/system/files.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

using Value = PlainData::Value;

constexpr std::size_t most_collectives = 1'000'000, most_groups = 4096, most_pending = 8;
constexpr std::size_t most_recorded_frames = 256, most_dimensions = 64, longest_name = 256, longest_path = 4096;
constexpr std::int64_t largest_count = std::int64_t{1} << 48U;

std::int64_t count_in(Value value) { return std::clamp<std::int64_t>(value.number().value_or(0), 0, largest_count); }

// Gloo leaves the state at "scheduled".
bool is_retired(Value entry) { return entry["state"].text() == "completed" || count_in(entry["retired"]) != 0; }

std::int64_t number_of(Value entry) {
    return count_in(entry["is_p2p"]) != 0 ? 0 : count_in(entry["collective_seq_id"]);
}

std::optional<Frame> place_of_call(Value entry) {
    std::vector<Frame> stack;
    for (const Value frame : entry["frames"].items(most_recorded_frames)) {
        stack.push_back({cut_to(frame["name"].text(), longest_name), cut_to(frame["filename"].text(), longest_path),
                         static_cast<int>(std::min<std::int64_t>(count_in(frame["line"]), INT32_MAX))});
    }
    return users_python_frame(stack);
}

// In the other operations, ranks may differ in these.
void add_size_and_type(Value entry, Collective& call) {
    static const Pattern is_alike("all_?reduce|broadcast|reduce|_all_gather_base|_reduce_scatter_base");
    const std::vector<Value> sizes = entry["input_sizes"].items(2), types = entry["input_dtypes"].items(1);
    if (!is_alike.is_all_of(call.operation) || sizes.size() != 1) return;
    if (!types.empty()) call.type = cut_to(types[0].text(), longest_name);
    call.elements = 1;
    for (const Value size : sizes[0].items(most_dimensions)) {
        const std::int64_t length = count_in(size);
        call.elements = length != 0 && call.elements <= largest_count / length ? call.elements * length : 0;
    }
}

// Its name is such as "nccl:all_reduce" or "nccl:send 0->3", with the ranks as its group counts them.
Collective collective_in(Value entry) {
    static const Pattern operation(R"(^(?:\w+:)?(\w{1,64}))"), peer(R"((?:->|<-)(\d{1,7})$)");
    const std::string& name = entry["profiling_name"].text();
    Collective call{.number = number_of(entry),
                    .operation = operation.capture_in(name),
                    .finished = is_retired(entry),
                    .place = place_of_call(entry)};
    if (const std::string rank = peer.capture_in(tail(name, longest_name)); !rank.empty())
        call.peer = small_number(rank);
    add_size_and_type(entry, call);
    return call;
}

Communicator communicator_of(const std::string& name, const std::vector<Value>& entries) {
    Communicator group{.id = name};
    std::size_t last_finished = 0, last_collective = 0;
    std::int64_t first_unfinished = INT64_MAX;
    for (std::size_t at = 0; at < entries.size(); ++at) {
        const std::int64_t number = number_of(entries[at]);
        if (number == 0) continue;
        group.enqueued = std::max(group.enqueued, number);
        last_collective = at;
        if (is_retired(entries[at])) last_finished = at;
        if (!is_retired(entries[at])) first_unfinished = std::min(first_unfinished, number);
    }
    group.completed = std::min(group.enqueued, first_unfinished - 1);
    std::set<std::int64_t> kept;
    std::size_t unfinished = 0;
    for (std::size_t at = 0; at < entries.size(); ++at) {
        const bool is_wanted =
            at == last_finished || at == last_collective || (!is_retired(entries[at]) && unfinished++ < most_pending);
        const std::int64_t number = number_of(entries[at]);
        if (is_wanted && (number == 0 || kept.insert(number).second))
            group.latest.push_back(collective_in(entries[at]));
    }
    return group;
}

}  // namespace

bool is_pickle(std::string_view start) {
    return start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
}

bool is_flight_json(std::string_view start) {
    static const Pattern opening(
        R"re(^(?:\xef\xbb\xbf)?\s*\{\s*(?:"version"\s*:\s*"[\d.]+"\s*,\s*)?)re"
        R"re("(?:comm_lib_version|nccl_version|nccl_comm_state|pg_config|pg_status|entries)"\s*:)re");
    return opening.is_in(start);
}

FlightRecord parse_flight_record(std::string_view bytes) {
    const PlainData data = is_pickle(bytes)
                               ? PlainData::from_pickle(bytes)
                               : PlainData::from_json(bytes.substr(std::min(bytes.find('{'), bytes.size())));
    const Value root = data.root();
    const std::vector<Value> entries = root["entries"].items(most_collectives);
    if (entries.empty() && !root["pg_config"].is_table() && !root["pg_status"].is_table())
        throw UserError("it is not a flight record of PyTorch's");
    FlightRecord record;
    std::map<std::string, std::vector<Value>> by_group;
    std::set<std::string> named;  // an id means another group on each rank, and only an entry says which
    for (const Value entry : entries) {
        const std::vector<Value> group = entry["process_group"].items(1);
        const std::string& name = entry["profiling_name"].text();
        // Such an entry stands for several others, and may repeat the number of one.
        if (group.empty() || name.ends_with(":coalesced")) continue;
        record.is_gloo = name.starts_with("gloo");
        by_group[cut_to(group[0].text(), longest_name)].push_back(entry);
        if (number_of(entry) != 0) named.insert(std::to_string(count_in(entry["pg_id"])));
    }
    const auto config = root["pg_config"].members();
    if (std::max(by_group.size(), config.size()) > most_groups)
        throw UserError("it has more than 4,096 process groups");
    for (const auto& [name, own] : by_group) record.communicators.push_back(communicator_of(name, own));
    std::size_t listed_bytes = 0;
    for (const auto& [name, group] : config) {
        listed_bytes += group["ranks"].text().size();
        if (listed_bytes <= 4 * bytes.size()) record.groups[name] = group["ranks"].text();
    }
    for (const auto& [id, status] : root["pg_status"].members()) {
        if (!named.contains(id)) record.idle_counts.push_back(count_in(status["last_enqueued_collective"]));
    }
    return record;
}

}  // namespace cudiag

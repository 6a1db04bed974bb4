#include "sources/flight/flight_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "sources/flight/flight_record.hpp"
#include "support/system/files.hpp"
#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

constexpr std::size_t largest_flight_file = 64 << 20, start_size = 256;

using Records = std::map<int, FlightRecord>;  // by rank
using Groups = std::map<std::string, std::vector<int>>;

// It is not in the file itself.
std::optional<int> rank_of(const std::string& file) {
    static const Pattern number(R"((?:^|\D)(\d{1,6})(?:\.(?:json|pkl|pickle))?$)");
    const std::string digits = number.capture_in(file_name(file));
    return digits.empty() ? std::nullopt : std::optional(small_number(digits));
}

bool is_flight_record(const fs::path& file) {
    const std::string start = is_file(file) ? start_of_file(file, start_size) : "";
    return is_pickle(start) || is_flight_json(start);
}

// A large job lists the same thousands of ranks in each file, so each list is read once.
void move_groups(FlightRecord& record, Groups& groups) {
    static const Pattern number(R"(\d{1,6})");
    for (const auto& [name, list] : std::exchange(record.groups, {})) {
        if (name.empty() || groups.contains(name)) continue;  // Gloo gives no name
        std::vector<int>& ranks = groups[name];
        number.for_each(list, [&](const Pattern::Groups& found) { ranks.push_back(small_number(found[0])); });
    }
}

Communicator* find_group(FlightRecord& record, const std::string& name) {
    const auto found = std::ranges::find(record.communicators, name, &Communicator::id);
    return found != record.communicators.end() ? &*found : nullptr;
}

// A rank with no entry of a group has nothing unfinished in it. Its counts there have no name, but its peers' are near.
void infer_count(const FlightRecord& record, std::int64_t peers_completed, Communicator& group) {
    const auto distance = [&](std::int64_t count) { return std::abs(count - peers_completed); };
    const auto nearest = std::ranges::min_element(record.idle_counts, {}, distance);
    group.enqueued = group.completed = nearest != record.idle_counts.end() && peers_completed != 0 ? *nearest : 0;
}

// Gloo retires an operation that has timed out like one that succeeded.
void reopen_what_cannot_have_finished(const std::vector<Communicator*>& members, bool has_absent_rank) {
    std::int64_t agreed = INT64_MAX;
    const Collective* some = nullptr;
    for (const Communicator* one : members) {
        agreed = std::min(agreed, one->enqueued);
        if (one->latest.empty()) continue;
        const Collective& last = one->latest.back();
        const auto kind = [](const Collective& call) { return std::tie(call.operation, call.elements, call.type); };
        if (some == nullptr) some = &last;
        if (has_absent_rank || (some->number == last.number && kind(*some) != kind(last)))
            agreed = std::min(agreed, last.number - 1);
    }
    for (Communicator* one : members) {
        one->completed = std::min(one->completed, agreed);
        for (Collective& call : one->latest) call.finished = call.finished && call.number <= agreed;
    }
}

void complete_group(const std::string& name, const std::vector<int>& ranks, Records& records) {
    std::optional<std::int64_t> completed;
    for (const int rank : ranks) {
        const Communicator* own = records.contains(rank) ? find_group(records[rank], name) : nullptr;
        if (own != nullptr && own->enqueued != 0) completed = std::min(completed.value_or(INT64_MAX), own->completed);
    }
    std::vector<Communicator*> members;
    std::vector<int> absent;
    bool is_gloo = false;
    for (std::size_t position = 0; position < ranks.size(); ++position) {
        const auto record = records.find(ranks[position]);
        if (record == records.end()) {
            absent.push_back(ranks[position]);
            continue;
        }
        Communicator* own = find_group(record->second, name);
        if (own == nullptr) own = &record->second.communicators.emplace_back(Communicator{.id = name});
        if (own->enqueued == 0 && completed) infer_count(record->second, *completed, *own);
        own->size = static_cast<int>(ranks.size());
        own->rank = static_cast<int>(position);
        members.push_back(own);
        is_gloo = is_gloo || record->second.is_gloo;
    }
    if (is_gloo) reopen_what_cannot_have_finished(members, !absent.empty());
    if (!members.empty()) members.front()->absent = std::move(absent);
}

// Of the groups that any entry names. Where no list is given, the default group has all, and another those who used it.
Groups groups_in_use(const Records& records, const Groups& listed, int world_size) {
    Groups groups;
    for (const auto& [rank, record] : records) {
        for (const Communicator& one : record.communicators) groups[one.id].push_back(rank);
    }
    for (auto& [name, ranks] : groups) {
        std::vector<int> all = listed.contains(name) ? listed.at(name) : std::vector<int>();
        for (int rank = 0; name == "0" && !listed.contains(name) && rank < world_size; ++rank) all.push_back(rank);
        std::ranges::sort(all);
        all.erase(std::unique(all.begin(), all.end()), all.end());
        if (std::ranges::includes(all, ranks)) ranks = std::move(all);
    }
    return groups;
}

}  // namespace

std::vector<std::string> take_flight_records(std::vector<std::string>& paths) {
    std::vector<std::string> files;
    std::erase_if(paths, [&](const std::string& path) {
        const std::size_t before = files.size();
        if (is_flight_record(path)) files.push_back(path);
        for (const fs::path& file : entries_of(path)) {
            if (rank_of(file) && is_flight_record(file)) files.push_back(file);
        }
        return files.size() != before;
    });
    return files;
}

void read_flight_records(const std::vector<std::string>& files, Evidence& evidence) {
    Records records;
    Groups listed;
    std::map<int, std::string> names;
    std::vector<std::string> problems;
    for (const std::string& file : files) {
        const std::optional<int> rank = rank_of(file);
        try {
            FlightRecord record = parse_flight_record(read_file(file, largest_flight_file));
            if (!rank) throw UserError("a flight record's name must end in its rank, since the rank is not inside it");
            move_groups(record, listed);
            if (records.try_emplace(*rank, std::move(record)).second) names[*rank] = file;
            if (names[*rank] != file)
                problems.push_back(fmt::format("{} is left out, since {} is rank {}'s too", file, names[*rank], *rank));
        } catch (const UserError& error) {
            problems.push_back(fmt::format("cannot read {}: {}", file, error.what()));
            if (contains(error.what(), "names code")) throw UserError(problems.back());
        }
    }
    if (records.empty()) throw UserError(problems.at(0));
    std::ranges::move(problems | std::views::take(8), std::back_inserter(evidence.gaps));
    int world_size = records.rbegin()->first + 1;
    for (const auto& [name, ranks] : listed) {
        if (!ranks.empty()) world_size = std::max(world_size, std::ranges::max(ranks) + 1);
    }
    for (const auto& [name, ranks] : groups_in_use(records, listed, world_size)) complete_group(name, ranks, records);
    for (auto& [rank, record] : records) {
        const Job job{
            .world_size = world_size, .communicators = std::move(record.communicators), .moment = Moment::stalled};
        evidence.flight_records.push_back({.rank = rank, .job = job, .is_flight_record = true});
    }
}

}  // namespace cudiag

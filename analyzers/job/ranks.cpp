#include "analyzers/job/ranks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text/text.hpp"

namespace cudiag {
namespace {

void put_in_order(std::vector<int>& ranks) {
    std::ranges::sort(ranks);
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
}

}  // namespace

std::int64_t logical_time(const Member& member) {
    std::int64_t count = 0;
    for (const Communicator& communicator : member.job.communicators) count += communicator.enqueued;
    return count;
}

bool failed_sooner(const Member& one, const Member& other) {
    return std::tuple(logical_time(one), one.printed_at, one.rank) <
           std::tuple(logical_time(other), other.printed_at, other.rank);
}

std::string rank_list(std::vector<int> ranks) {
    put_in_order(ranks);
    std::vector<std::string> parts;
    for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
        while (last + 1 < ranks.size() && ranks[last + 1] - 1 == ranks[last]) ++last;
        parts.push_back(first == last ? std::to_string(ranks[first]) : fmt::format("{}-{}", ranks[first], ranks[last]));
    }
    return join(parts);
}

std::string name_of(std::vector<int> ranks) {
    constexpr std::size_t longest_list = 400;
    put_in_order(ranks);
    std::string list = rank_list(ranks);
    if (list.size() > longest_list)
        list = fmt::format("{}, ... ({} in all)", list.substr(0, list.rfind(',', longest_list)), ranks.size());
    return (ranks.size() == 1 ? "rank " : "ranks ") + list;
}

std::vector<int> ranks_of(const Members& members) {
    std::vector<int> ranks;
    for (const Member* member : members) {
        if (member->rank) ranks.push_back(*member->rank);
    }
    return ranks;
}

std::string name_of(const Members& members) {
    if (std::vector<int> ranks = ranks_of(members); !ranks.empty()) return name_of(std::move(ranks));
    if (members.size() == 1) return fmt::format("process {} on {}", members[0]->pid, members[0]->host);
    return counted(static_cast<std::int64_t>(members.size()), "process", "processes");
}

std::vector<int> ranks_missing(std::vector<int> present, int size) {
    put_in_order(present);
    std::vector<int> missing;
    for (int rank = 0; rank < size && size <= largest_job; ++rank) {
        if (!std::ranges::binary_search(present, rank)) missing.push_back(rank);
    }
    return missing;
}

}  // namespace cudiag

#include "analyzers/history/ledger.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/history/suspicion.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

using Name = Ledger::Name;
using Counts = std::map<std::pair<Name, Name>, std::uint64_t>;

constexpr std::size_t longest_text = 256;

auto key_of(const Ledger::Entry& entry) { return std::tie(entry.user, entry.job, entry.host); }

std::vector<History::Count> listed(const Counts& counts, const std::deque<std::string>& texts) {
    std::vector<History::Count> all;
    for (const auto& [names, jobs] : counts) all.push_back({texts[names.first], texts[names.second], jobs});
    std::ranges::sort(all, [](const History::Count& one, const History::Count& other) {
        return std::tie(other.jobs, one.cause, one.gpu) < std::tie(one.jobs, other.cause, other.gpu);
    });
    return all;
}

// Only a failure that a node can cause counts against it.
Exposure exposure_of(const Ledger::Entry& entry, const std::deque<std::string>& texts) {
    Exposure exposure{entry.host, entry.user, entry.command, Exposure::Outcome::passed};
    for (const auto& [cause, gpu] : entry.failures) {
        const Cause::Node node = cause_or_unknown(texts[cause]).node;
        auto outcome = node == Cause::Node::unrelated ? Exposure::Outcome::says_nothing : Exposure::Outcome::failed;
        if (node == Cause::Node::broken) outcome = Exposure::Outcome::broke;
        exposure.outcome = std::max(exposure.outcome, outcome);
    }
    return exposure;
}

}  // namespace

Name Ledger::name(const std::string& text) {
    if (const auto known = names_.find(text); known != names_.end()) return known->second;
    const auto added = static_cast<Name>(texts_.size());
    names_[texts_.emplace_back(text)] = added;
    return added;
}

void Ledger::add(const Stay& stay) {
    if (stay.host.empty()) return;
    const auto named = [&](const std::string& text) { return name(cut_to(text, longest_text)); };
    Entry entry{named(stay.host), named(stay.user), named(stay.job), named(stay.command)};
    for (const Stay::Failure& failure : stay.failures)
        entry.failures.emplace_back(named(failure.cause), named(failure.gpu));
    const bool is_repeat = !entries_.empty() && key_of(entries_.back()) == key_of(entry) && entry.failures.empty();
    if (!is_repeat) entries_.push_back(std::move(entry));
    constexpr std::int64_t year_10000_ms = 253'402'300'800'000;
    if (stay.started_ms <= 0 || stay.started_ms >= year_10000_ms) return;
    first_ms_ = first_ms_ == 0 ? stay.started_ms : std::min(first_ms_, stay.started_ms);
    last_ms_ = std::max(last_ms_, stay.started_ms);
}

// A job has many ranks and steps, and both a report and a line in the spool.
void Ledger::join_repeats() {
    std::ranges::stable_sort(entries_, {}, key_of);
    std::vector<Entry> joined;
    for (Entry& entry : entries_) {
        if (joined.empty() || key_of(joined.back()) != key_of(entry)) {
            joined.push_back(std::move(entry));
            continue;
        }
        if (joined.back().failures.empty() && !entry.failures.empty()) joined.back().command = entry.command;
        std::ranges::copy(entry.failures, std::back_inserter(joined.back().failures));
    }
    entries_ = std::move(joined);
}

History Ledger::sum_up() {
    join_repeats();
    History history{.first_ms = first_ms_, .last_ms = last_ms_};
    const Name no_gpu = name("");
    std::map<Name, std::pair<History::Node, Counts>> nodes;
    Counts causes;
    std::set<Name> causes_of_job;
    std::vector<Exposure> exposures;
    for (std::size_t at = 0; at < entries_.size(); ++at) {
        const Entry& entry = entries_[at];
        if (at == 0 || entries_[at - 1].job != entry.job || entries_[at - 1].user != entry.user) {
            ++history.jobs;
            causes_of_job.clear();
        }
        auto& [node, counts] = nodes[entry.host];
        ++node.jobs;
        if (!entry.failures.empty()) ++node.failed;
        if (!entry.failures.empty() && causes_of_job.empty()) ++history.failed;
        for (const auto& failure : std::set(entry.failures.begin(), entry.failures.end())) {
            ++counts[failure];
            if (causes_of_job.insert(failure.first).second) ++causes[{failure.first, no_gpu}];
        }
        exposures.push_back(exposure_of(entry, texts_));
    }
    const std::map<Name, std::string> reasons = suspect_nodes(exposures);
    for (auto& [host, both] : nodes) {
        History::Node& node = history.nodes.emplace_back(std::move(both.first));
        node.host = texts_[host];
        node.is_suspect = reasons.contains(host);
        if (node.is_suspect) node.reason = reasons.at(host);
        node.failures = listed(both.second, texts_);
    }
    std::ranges::sort(history.nodes, [](const History::Node& one, const History::Node& other) {
        return std::tie(other.is_suspect, other.failed, one.host) < std::tie(one.is_suspect, one.failed, other.host);
    });
    history.causes = listed(causes, texts_);
    return history;
}

}  // namespace cudiag

#include "analyzers/history/suspicion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzers/common/draft.hpp"

namespace cudiag {
namespace {

using Outcome = Exposure::Outcome;
using Name = std::uint32_t;

constexpr std::int64_t fewest_failures = 3, times_as_often = 3;
constexpr double chance_of_false_alarm = 0.1;  // for all nodes together

struct Rate {
    std::int64_t failed = 0, jobs = 0;

    void add(const Exposure& exposure) {
        ++jobs;
        failed += exposure.outcome >= Outcome::failed ? 1 : 0;
    }

    Rate without(const Rate& part) const { return {failed - part.failed, jobs - part.jobs}; }
};

struct Rates {
    Rate all;
    std::map<Name, Rate> by_user;
    std::map<std::pair<Name, Name>, Rate> by_command;  // and user

    void add(const Exposure& exposure) {
        all.add(exposure);
        by_user[exposure.user].add(exposure);
        by_command[{exposure.user, exposure.command}].add(exposure);
    }
};

double log_of_choices(std::int64_t from, std::int64_t chosen) {
    const auto log_factorial = [](std::int64_t number) { return std::lgamma(static_cast<double>(number) + 1); };
    return log_factorial(from) - log_factorial(chosen) - log_factorial(from - chosen);
}

std::optional<std::string> reason_against(const std::vector<const Exposure*>& here, const Rates& everywhere,
                                          std::size_t nodes) {
    Rates own;
    for (const Exposure* exposure : here) own.add(*exposure);
    Rate counted;
    std::set<Name> users;
    bool is_shown_elsewhere = false;
    for (const Exposure* exposure : here) {
        const Rate user = everywhere.by_user.at(exposure->user).without(own.by_user.at(exposure->user));
        const std::pair key(exposure->user, exposure->command);
        const Rate command = everywhere.by_command.at(key).without(own.by_command.at(key));
        const bool follows_user =
            (user.failed > 0 && 2 * user.failed >= user.jobs) || (command.failed > 1 && command.failed == command.jobs);
        if (exposure->outcome == Outcome::failed && follows_user) continue;
        counted.add(*exposure);
        if (exposure->outcome < Outcome::failed) continue;
        users.insert(exposure->user);
        is_shown_elsewhere = is_shown_elsewhere || exposure->outcome == Outcome::broke || user.jobs > user.failed;
    }
    // One user who never ran anywhere else may only have a bug.
    if (counted.failed < fewest_failures || (users.size() == 1 && !is_shown_elsewhere)) return std::nullopt;
    const Rate others = everywhere.all.without(own.all);
    if (counted.failed * others.jobs < times_as_often * others.failed * counted.jobs) return std::nullopt;
    const double chance =
        chance_of_at_least(counted.failed, counted.jobs, counted.failed + others.failed, counted.jobs + others.jobs);
    if (chance * static_cast<double>(nodes) > chance_of_false_alarm) return std::nullopt;
    return sentence("history.suspect", {{"failed", std::to_string(counted.failed)},
                                        {"jobs", std::to_string(counted.jobs)},
                                        {"other_failed", std::to_string(others.failed)},
                                        {"other_jobs", std::to_string(others.jobs)},
                                        {"chance", fmt::format("{:.1g}", std::max(chance, 1e-300))}});
}

}  // namespace

double chance_of_at_least(std::int64_t failed, std::int64_t jobs, std::int64_t all_failed, std::int64_t all_jobs) {
    double chance = 0;
    for (std::int64_t count = failed; count <= std::min(jobs, all_failed); ++count) {
        chance += std::exp(log_of_choices(all_failed, count) + log_of_choices(all_jobs - all_failed, jobs - count) -
                           log_of_choices(all_jobs, jobs));
    }
    return chance;
}

std::map<Name, std::string> suspect_nodes(const std::vector<Exposure>& exposures) {
    Rates everywhere;
    std::map<Name, std::vector<const Exposure*>> by_host;
    for (const Exposure& exposure : exposures) {
        if (exposure.outcome == Outcome::says_nothing) continue;
        everywhere.add(exposure);
        by_host[exposure.host].push_back(&exposure);
    }
    std::map<Name, std::string> reasons;
    for (const auto& [host, here] : by_host) {
        if (auto reason = reason_against(here, everywhere, by_host.size())) reasons[host] = std::move(*reason);
    }
    return reasons;
}

}  // namespace cudiag

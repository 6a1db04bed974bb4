#include "report/dates/dates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

namespace cudiag {
namespace {

std::string formatted(std::int64_t epoch_ms, char before_time, std::string_view zone) {
    const std::time_t seconds = epoch_ms / 1000;
    std::tm utc{};
    gmtime_r(&seconds, &utc);
    return fmt::format("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}{}", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday,
                       before_time, utc.tm_hour, utc.tm_min, utc.tm_sec, zone);
}

}  // namespace

std::optional<Period> period_of(const Report& report) {
    constexpr std::int64_t year_10000_ms = 253'402'300'800'000;
    std::vector<std::int64_t> starts;
    for (const ListedProcess& process : report.processes) {
        const std::int64_t start = process.job.started_ms;
        if (start > 0 && start < year_10000_ms) starts.push_back(start);
    }
    if (starts.empty()) return std::nullopt;
    return Period{std::ranges::min(starts), std::ranges::max(starts)};
}

std::string date_for_people(std::int64_t epoch_ms) { return formatted(epoch_ms, ' ', " UTC"); }
std::string date_for_scripts(std::int64_t epoch_ms) { return formatted(epoch_ms, 'T', "Z"); }

std::string name_of_runs(const Report& report) {
    constexpr std::int64_t longest_start_up_ms = 600'000;  // of one job's ranks
    const std::optional<Period> period = period_of(report);
    if (!period) return "";
    if (period->last_ms - period->first_ms <= longest_start_up_ms)
        return "the run of " + date_for_people(period->first_ms);
    return fmt::format("runs from {} to {}", date_for_people(period->first_ms), date_for_people(period->last_ms));
}

}  // namespace cudiag

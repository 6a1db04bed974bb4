// When the runs of a report began. Times are given in UTC, so that a report reads the same on any machine.
#pragma once

#include "cudiag/report.hpp"

namespace cudiag {

struct Period {
    std::int64_t first_ms, last_ms;
};

// From the start of its first process to that of its last. Nothing for a log or a check-up.
std::optional<Period> period_of(const Report& report);

std::string date_for_people(std::int64_t epoch_ms);   // 2026-03-01 14:15:02 UTC
std::string date_for_scripts(std::int64_t epoch_ms);  // 2026-03-01T14:15:02Z

// "the run of DATE", or "runs from DATE to DATE"; empty if that is not known.
std::string name_of_runs(const Report& report);

}  // namespace cudiag

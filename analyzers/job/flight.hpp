// What PyTorch's flight records add to a log's findings, if there is a log.
#pragma once

#include "cudiag/report.hpp"

namespace cudiag {

void add_flight_records(Report& report, const std::vector<Member>& ranks);

}  // namespace cudiag
